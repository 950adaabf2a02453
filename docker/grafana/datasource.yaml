# profstore as a data source of Grafana, which takes READ_TOKEN from its environment.
apiVersion: 1
datasources:
  - name: profstore
    uid: profstore
    type: grafana-pyroscope-datasource
    access: proxy
    url: http://profstore:4318
    isDefault: true
    basicAuth: true
    basicAuthUser: grafana # any name will do
    secureJsonData:
      basicAuthPassword: $READ_TOKEN
