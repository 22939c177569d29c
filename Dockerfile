ARG BUILDER=golang:1.26
ARG BASE=scratch

# The compiler runs natively and cross-compiles, so no emulation is needed.
FROM --platform=$BUILDPLATFORM $BUILDER AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS
ARG TARGETARCH
ARG VERSION
ARG COMMIT
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
    -ldflags "-s -w -X landb-alias-agent/cmd/internal/version.version=$VERSION -X landb-alias-agent/cmd/internal/version.commit=$COMMIT" \
    -o /out/landb-alias-agent ./cmd/landb-alias-agent

FROM $BASE
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /out/landb-alias-agent /usr/local/bin/landb-alias-agent
# On PATH for `kubectl exec ... -- landb-alias-agent plan`.
ENV PATH=/usr/local/bin:/usr/bin:/bin
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["landb-alias-agent"]
