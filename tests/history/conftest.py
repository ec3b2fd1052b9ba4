from tests.support.reports import sample_rules as sample_rules
