# A demonstration: pinbad, made-up traffic and Grafana, reachable from this machine only.
#   docker compose up --build, then open http://localhost:8080 (as root, with the password below)
#   or Grafana on http://localhost:3000
services:
  pinbad:
    build: .
    environment:
      MYSQL_ROOT_PASSWORD: ${MYSQL_ROOT_PASSWORD:-secret}
      GRAFANA_PINBA_PASSWORD: &grafana-password ${GRAFANA_PINBA_PASSWORD:-grafana}
      PINBAD_ACCOUNT: grafana:read-only:env:GRAFANA_PINBA_PASSWORD
    ports:
      - 127.0.0.1:3306:3306
      - 127.0.0.1:8080:8080
      - 127.0.0.1:30002:30002/udp
      - 127.0.0.1:3000:3000 # Grafana's.
    volumes:
      - definitions:/var/lib/pinbad

  demo:
    build: .
    command: [demo, --to, "pinbad:30002"]
    healthcheck:
      disable: true
    depends_on:
      pinbad:
        condition: service_healthy

  grafana:
    image: docker.io/grafana/grafana:11.6.0
    # The shipped data source looks for pinbad on 127.0.0.1.
    network_mode: service:pinbad
    environment:
      GRAFANA_PINBA_PASSWORD: *grafana-password
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /var/lib/grafana/dashboards/pinbad/pinbad.json
    volumes:
      - ./conf/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./conf/grafana/dashboards:/var/lib/grafana/dashboards/pinbad:ro
    depends_on:
      pinbad:
        condition: service_healthy

volumes:
  definitions:
