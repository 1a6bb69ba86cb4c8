# From the top of the repository: docker build -f deploy/Dockerfile -t coord .
FROM python:3.15-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY coord coord
COPY lua lua
RUN python -m venv /opt/coord && /opt/coord/bin/pip install --no-cache-dir .

FROM python:3.15-slim
COPY --from=build /opt/coord /opt/coord
ENV PATH=/opt/coord/bin:$PATH PYTHONUNBUFFERED=1
WORKDIR /app
# Put your own tasks, and what they need, in place of these.
COPY deploy/app ./
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
ENTRYPOINT ["coord"]
CMD ["worker", "tasks"]
