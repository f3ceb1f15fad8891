FROM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags="-s -w" -o /out/keelmq .

# Alpine rather than scratch, for the wget that the health check runs.
FROM alpine:3.22
# A new named volume takes its owner from this directory.
RUN mkdir /data && chown 10001:10001 /data
COPY --from=build /out/keelmq /usr/local/bin/keelmq
USER 10001:10001

# A published port needs this address. The broker refuses it until KEELMQ_ADMIN_TOKEN (or
# KEELMQ_ALLOW_ANONYMOUS=true) is set too, which is left to whoever publishes the port.
ENV KEELMQ_ADDR=0.0.0.0:8080 KEELMQ_DATA_DIR=/data
VOLUME /data
EXPOSE 8080

# The start period leaves time for recovery, during which the broker is alive but not ready.
HEALTHCHECK --interval=10s --timeout=3s --start-period=5m \
    CMD wget -q -Y off -O /dev/null "http://127.0.0.1:${KEELMQ_ADDR##*:}/readyz" \
    || wget -q -Y off -O /dev/null --no-check-certificate "https://127.0.0.1:${KEELMQ_ADDR##*:}/readyz" || exit 1
ENTRYPOINT ["keelmq"]
