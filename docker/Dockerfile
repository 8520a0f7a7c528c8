# Build from the repository's root: docker build -f docker/Dockerfile -t tracefield .
FROM python:3.12-slim AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY tracefield tracefield
RUN python -m venv /opt/tracefield && /opt/tracefield/bin/pip install --no-cache-dir .

FROM python:3.12-slim
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --create-home tracefield && install -d -o tracefield /models
COPY --from=build /opt/tracefield /opt/tracefield
ENV PATH=/opt/tracefield/bin:$PATH HF_HOME=/models
USER 10001
WORKDIR /home/tracefield
ENTRYPOINT ["tracefield"]
CMD ["worker"]
