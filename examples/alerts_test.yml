rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: streamgl_sensor_alarm{node="roof east", instance="plant:8000"}
        values: 0 1 1 1
      - series: streamgl_sensor_acknowledged{node="roof east", instance="plant:8000"}
        values: _ 0 0 1
      - series: streamgl_network_alarm
        values: 0 0 1 1
      - series: streamgl_network_silent
        values: 0 1 1 1
      - series: up{job="streamgl"}
        values: 1 0 0 0
    alert_rule_test:
      - { eval_time: 0m, alertname: SensorAlarm }
      - eval_time: 1m
        alertname: SensorAlarm
        exp_alerts:
          - exp_labels: { node: roof east, instance: "plant:8000", severity: ticket }
            exp_annotations:
              summary: Sensor roof east is faulty or silent
              console: http://plant:8000/#network=&node=roof+east
      - { eval_time: 3m, alertname: SensorAlarm }
      - eval_time: 2m
        alertname: NetworkUnusual
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: "The network is unusual, and no single sensor explains it" }
      - { eval_time: 2m, alertname: StreamSilent }
      - eval_time: 3m
        alertname: StreamSilent
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: No readings are arriving }
      - eval_time: 3m
        alertname: StreamglDown
        exp_alerts:
          - exp_labels: { job: streamgl, severity: page }
            exp_annotations: { summary: Nothing is watching the sensors }
