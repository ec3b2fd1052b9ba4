# Holds both commands. Build it from the repository's root:
#   docker build -f examples/Dockerfile -t csi-conformance:dev .
FROM python:3.12-slim
COPY pyproject.toml README.md LICENSE pytest_csi_conformance.py /src/
COPY conformance /src/conformance
COPY mockdriver /src/mockdriver
COPY protos /src/protos
RUN pip install --no-cache-dir /src && rm -r /src && useradd --uid 10001 --create-home csi
USER 10001
WORKDIR /home/csi
CMD ["csi-conformance", "--help"]
