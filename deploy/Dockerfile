# From the root of the checkout: docker build -f deploy/Dockerfile -t flyball .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY crates crates
RUN cargo build --profile dist --locked

FROM debian:bookworm-slim
# Time zones are for `cron`, curl is for the health check, and tini reaps the programs that flows leave behind.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl tini tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /var/lib/flyball flyball \
    && mkdir -p /run/secrets
COPY --from=build /source/target/dist/flyball /usr/local/bin/flyball
USER 10001
WORKDIR /var/lib/flyball
VOLUME /var/lib/flyball
ENV FLYBALL_SECRETS=/run/secrets
EXPOSE 7070
# With `--tls-cert`, replace this with `--health-cmd`.
HEALTHCHECK CMD ["curl", "--fail", "--silent", "http://127.0.0.1:7070/readyz"]
ENTRYPOINT ["tini", "--", "flyball"]
CMD ["serve", "--listen", "0.0.0.0:7070"]
