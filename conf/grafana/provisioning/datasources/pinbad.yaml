# Grafana fills in $GRAFANA_PINBA_PASSWORD from its own environment.
apiVersion: 1

datasources:
  - name: pinbad
    uid: pinbad
    type: mysql
    url: 127.0.0.1:3306
    user: grafana
    jsonData:
      database: pinba
      # Grafana uses TLS only with this or with a CA. For a certificate of your own (ssl_cert), set tlsAuthWithCACert
      # in its place, and tlsCACert under secureJsonData. With ssl = OFF, set neither.
      tlsSkipVerify: true
      timeInterval: 10s # pinba_timeline_step
    secureJsonData:
      password: $GRAFANA_PINBA_PASSWORD
