# From the top of the checkout: docker build -f docker/Dockerfile -t profstore .

# Debian 12, or an image made from it.
ARG BASE=debian:12-slim

FROM ${BASE} AS build
ARG DEBIAN_FRONTEND=noninteractive
COPY scripts/packages/build.txt /tmp/
RUN apt-get update -qq \
    && xargs apt-get install -qq --no-install-recommends file </tmp/build.txt
COPY . /source
RUN cmake -S /source -B /build \
    && cmake --build /build --parallel "$(nproc)" --target package

# The package knows which libraries the program needs, so no second list of them is kept here.
FROM ${BASE}
ARG DEBIAN_FRONTEND=noninteractive
RUN --mount=type=bind,from=build,source=/build,target=/build \
    groupadd --gid 10001 profstore \
    && useradd --uid 10001 --gid 10001 --home-dir /data --shell /usr/sbin/nologin profstore \
    && install -d -o profstore -g profstore -m 700 /data \
    && apt-get update -qq \
    && apt-get install -qq --no-install-recommends ca-certificates /build/profstore_*.deb \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/*

LABEL org.opencontainers.image.title="profstore" \
    org.opencontainers.image.description="Stores OpenTelemetry profiles in SQLite"
ENV PROFSTORE_DB=/data/profstore.db \
    PROFSTORE_GRPC=0.0.0.0:4317 \
    PROFSTORE_HTTP=0.0.0.0:4318
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 4317 4318
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["profstore", "status", "--ready"]
STOPSIGNAL SIGTERM
ENTRYPOINT ["profstore"]
CMD ["serve"]
