"""junit.xml, with one test case a rule. It is red exactly when the exit code is not 0."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from conformance.report import wording
from conformance.report.formats.terminal import problem_text
from conformance.report.results import CaseResult, Report, RuleResult
from conformance.report.text import printable, printable_lines


def junit_xml(report: Report) -> str:
    root = Element("testsuites", name="csi-conformance")
    suite = SubElement(root, "testsuite", name=printable(wording.title(report.run.subject)))
    properties = SubElement(suite, "properties")
    self_test = str(report.run.subject.self_test).lower()
    rows = [("verdict", report.verdict), ("self_test", self_test)]
    if caveats := wording.caveats(report):
        rows.insert(1, ("caveats", caveats.removeprefix("; ")))
    rows += [(name.lower(), value) for name, value in wording.facts(report)]
    for name, value in rows + wording.settings(report):
        SubElement(properties, "property", name=printable(name), value=printable(value))

    classname = f"csi-conformance.{report.run.subject.kind}"
    for result in report.rules:
        case = SubElement(suite, "testcase", classname=classname, name=result.rule.id)
        case.set("time", f"{sum(_seconds(trial.case) for trial in result.trials):.3f}")
        told = [problem_text(problem) for problem in wording.problems_of(report, result)]
        text = "\n\n".join(told + [f"Not tested: {reason}" for reason in result.untested])
        if status := _status(report, result):
            SubElement(case, status[0], message=printable(status[1])).text = printable_lines(text)
        elif text:
            SubElement(case, "system-out").text = printable_lines(text)
    if report.exit_code and suite.find("*/failure") is None and suite.find("*/error") is None:
        # An interrupted or empty run is no rule's fault, but must not look green.
        case = SubElement(suite, "testcase", classname=classname, name="verdict")
        SubElement(case, "error", message=wording.grounds(report))

    tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in (root, suite):
        for attribute, tag in tags.items():
            element.set(attribute, str(len(suite.findall(f".//{tag}"))))
        element.set("time", f"{report.run.seconds:.3f}")
    del root.attrib["skipped"]  # The schema that Jenkins checks has it only on a test suite.
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _seconds(case: CaseResult) -> float:
    return max((event.t for event in case.record.history.events), default=0)


def _status(report: Report, result: RuleResult) -> tuple[str, str] | None:
    label = wording.label(result)
    if label == "fail":
        new = next(trial for trial in result.having("fail") if trial.known_failure is None)
        return "failure", wording.sentence(new.judgement.broken[0].message)
    for entry in report.mended:
        if entry.casefold().partition("/")[0] == result.rule.id:
            return "failure", f"The known failure {entry} passed. Remove it from the file."
    if result.required and (unsure := result.having("inconclusive")):
        return "error", f"inconclusive: {unsure[0].judgement.reason}"
    if refused := report.refused(result):
        return "error", f"not tested in full: {refused[0].reason}"
    if label == "untested":
        return "skipped", f"untested: {result.untested[0]}"
    return None if label == "pass" else ("skipped", f"{label}: {wording.detail(result)}")
