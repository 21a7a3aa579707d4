FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/calliindex \
    && /opt/calliindex/bin/pip install --no-cache-dir --constraint requirements.lock .

FROM python:3.11-slim
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 1000 --create-home --home-dir /var/lib/calliindex calliindex
COPY --from=build /opt/calliindex /opt/calliindex
ENV PATH=/opt/calliindex/bin:$PATH \
    CALLIINDEX_HOME=/var/lib/calliindex \
    PYTHONUNBUFFERED=1
USER calliindex
WORKDIR /var/lib/calliindex
CMD ["calliindex", "worker"]
