# Goes in /etc/grafana/provisioning/dashboards/, with dashboard.json in the folder named below.
apiVersion: 1
providers:
  - name: grangerd
    type: file
    options:
      path: /var/lib/grafana/dashboards/grangerd
