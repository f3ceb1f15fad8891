services:
  keelmq:
    build: .
    ports:
      # Without an admin token the broker is open, so its port stays on this machine.
      - "127.0.0.1:8080:8080"
    environment:
      KEELMQ_ALLOW_ANONYMOUS: "true" # has no effect once there is a token
      KEELMQ_ADMIN_TOKEN: ${KEELMQ_ADMIN_TOKEN:-}
    volumes:
      - data:/data
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped
    stop_grace_period: 1m # for the final flush and checkpoint

volumes:
  data:
