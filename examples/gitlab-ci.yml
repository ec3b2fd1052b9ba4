# Tests two attacher images and compares them. Set the CI/CD variable CSI_CONFORMANCE_SOURCE to
# what pip should install: a wheel of csi-conformance, or git+URL@COMMIT.
# This file has not been run on GitLab.

stages: [test, compare]

default:
  image: python:3.12
  before_script:
    - pip install --quiet "${CSI_CONFORMANCE_SOURCE:?must name a wheel or a git+ URL}"

attacher:
  stage: test
  parallel:
    matrix:
      - TAG: [v4.8.1, v4.12.0]
  variables:
    CSI_CONFORMANCE_CACHE_DIR: $CI_PROJECT_DIR/.cache/csi-conformance
  cache:
    key: csi-conformance-1.34
    paths: [.cache/csi-conformance/programs]
    when: always
  script:
    - >-
      csi-conformance attacher
      --image "registry.k8s.io/sig-storage/csi-attacher:$TAG"
      --kubernetes 1.34
      --report-dir "reports/$TAG"
  artifacts:
    when: always
    paths: [reports]
    reports:
      junit: reports/*/junit.xml

compare:
  stage: compare
  when: always
  script:
    - csi-conformance compare reports/*
    - csi-conformance compare reports/* --output comparison.html
  artifacts:
    paths: [comparison.html, reports/*/report.html]
