services:
  keelmq:
    build: .
    ports:
      # The broker has no access control, so its port stays on this machine.
      - "127.0.0.1:8080:8080"
    environment:
      KEELMQ_ALLOW_ANONYMOUS: "true"
    volumes:
      - data:/data
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped
    stop_grace_period: 1m # for the final flush and checkpoint

volumes:
  data:
