# The broker with its browsers and drivers. docs/operations.md says how to run it with the browser's sandbox.
#   docker build --build-arg VERSION="$(scripts/version.sh)" -t browser-broker .

FROM --platform=$BUILDPLATFORM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=v0.0.0-unknown
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -o /out/ \
      -ldflags "-s -w -X $(go list -m)/internal/sys/version.release=$VERSION" ./cmd/broker ./cmd/brokerctl
# /install gives each runner the build for its system.
RUN for platform in linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64; do \
      CGO_ENABLED=0 GOOS=${platform%-*} GOARCH=${platform#*-} go build -trimpath -o "/runners/brokerctl-$platform" \
        -ldflags "-s -w -X $(go list -m)/internal/sys/version.release=$VERSION" ./cmd/brokerctl || exit; \
    done

# Debian does not package geckodriver.
FROM rust:1-bookworm AS geckodriver
RUN cargo install geckodriver --version 0.37.1 --locked --root /out

FROM node:22-bookworm-slim AS node

FROM debian:bookworm-slim
# Pages render with this image's fonts. Liberation has the metrics of Arial, Times and Courier.
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
      ca-certificates \
      chromium \
      chromium-driver \
      chromium-headless-shell \
      firefox-esr \
      fonts-liberation \
      fonts-noto-cjk \
      fonts-noto-color-emoji \
      fonts-noto-core \
      tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /tmp --no-create-home --shell /usr/sbin/nologin broker \
    && install -d -o broker -g broker -m 0700 /var/lib/browserbroker
COPY --from=node /usr/local/ /usr/local/
COPY --from=geckodriver /out/bin/geckodriver /usr/local/bin/
COPY --from=build /out/ /usr/local/bin/
COPY --from=build /runners/ /usr/local/lib/browserbroker/

# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
ENV XDG_STATE_HOME=/var/lib
EXPOSE 7070 7071
ENTRYPOINT ["broker"]
