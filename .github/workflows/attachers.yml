name: Attacher releases

on:
  workflow_dispatch:
  schedule:
    - cron: "17 4 * * 1"

permissions:
  contents: read

jobs:
  attacher:
    name: ${{ matrix.tag }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - { tag: v4.8.0, expected: nonconformant } # it repeats unpublish calls
          - { tag: v4.8.1, expected: conformant }
          - { tag: v4.12.0, expected: conformant }
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - id: suite
        uses: ./
        continue-on-error: ${{ matrix.expected == 'nonconformant' }}
        with:
          image: registry.k8s.io/sig-storage/csi-attacher:${{ matrix.tag }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: report-${{ matrix.tag }}
          path: csi-report
      - name: Check the verdict
        env:
          VERDICT: ${{ steps.suite.outputs.verdict }}
          EXPECTED: ${{ matrix.expected }}
        run: |
          echo "The verdict is ${VERDICT:-missing}; expected $EXPECTED."
          test "$VERDICT" = "$EXPECTED"

  compare:
    needs: attacher
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install .
      - uses: actions/download-artifact@v8
        with:
          pattern: report-*
          path: reports
      - name: Compare the releases
        run: |
          csi-conformance compare reports/* --format markdown >> "$GITHUB_STEP_SUMMARY"
          csi-conformance compare reports/* --output comparison.html
      - uses: actions/upload-artifact@v7
        with:
          name: comparison
          path: |
            comparison.html
            reports/*/report.html
