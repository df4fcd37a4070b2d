# Builds for the platform that it runs on, so `--platform linux/amd64,linux/arm64` gives both.
ARG BUILD_IMAGE=rust:1.95-bookworm
ARG RUNTIME_IMAGE=scratch

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
# Linked statically, so the image needs nothing else.
RUN cargo rustc --locked --release --bin ownerstamp -- -C target-feature=+crt-static \
    && cp target/release/ownerstamp /ownerstamp

FROM ${RUNTIME_IMAGE}
LABEL org.opencontainers.image.title=ownerstamp \
      org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /ownerstamp /ownerstamp
COPY LICENSE /LICENSE
USER 65532:65532
EXPOSE 8443 8080
ENTRYPOINT ["/ownerstamp"]
