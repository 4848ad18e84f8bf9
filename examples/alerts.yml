# Prometheus rules for a streamgl console, scraped as the job "streamgl".
# Check them with: promtool test rules examples/alerts_test.yml
groups:
  - name: streamgl
    rules:
      # The monitor has already waited for evidence. Acknowledging the alarm on the page ends the alert.
      - alert: SensorAlarm
        expr: streamgl_sensor_alarm == 1 unless streamgl_sensor_acknowledged == 1
        labels:
          severity: ticket
        annotations:
          summary: "Sensor {{ $labels.node }} is faulty or silent"
          console: "http://{{ $labels.instance }}/#network={{ $labels.network | urlquery }}&node={{ $labels.node | urlquery }}"

      - alert: NetworkUnusual
        expr: streamgl_network_alarm == 1
        labels:
          severity: page
        annotations:
          summary: The network is unusual, and no single sensor explains it

      - alert: StreamSilent
        expr: streamgl_network_silent == 1
        for: 2m
        labels:
          severity: page
        annotations:
          summary: No readings are arriving

      # While the broker does not answer, the sensors' series may be absent too.
      - alert: StreamglDown
        expr: up{job="streamgl"} == 0 or streamgl_connected == 0
        for: 2m
        labels:
          severity: page
        annotations:
          summary: Nothing is watching the sensors
