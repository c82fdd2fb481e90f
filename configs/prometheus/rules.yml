groups:
  # The sensors. A daemon with [[notify]] or [alertmanager] exports grangerd_notifier_up and pages by itself,
  # so these rules leave out what it sends.
  - name: grangerd-sensors
    rules:
      # What a ready daemon says; otherwise, what it last said. So a restart or an outage resolves nothing, and
      # history that is replayed at the start pages nobody.
      - record: grangerd:alert_firing:held
        expr: |
          (
            (grangerd_alert_firing and on (job, instance) grangerd_ready == 1)
            unless on (job, instance) grangerd_notifier_up
          )
          or
          (
            (grangerd:alert_firing:held and on (job, instance) up)
            unless on (job, instance) grangerd_ready == 1
          )

      # grangerd has already weighed how long a fault has lasted, so there is no `for`.
      - alert: GrangerdAlert
        expr: grangerd:alert_firing:held
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ with printf "grangerd_alert_info{instance=%q,series=%q,kind=%q}" $labels.instance $labels.series $labels.kind | query -}}
            {{ . | first | label "summary" }}
            {{- else -}}
            {{ $labels.series }} had an open {{ $labels.kind }} alert when grangerd was last heard.
            {{- end }}
          page: 'http://{{ $labels.instance }}/series?name={{ $labels.series | urlquery }}'

  # The daemon. One that is down cannot say so.
  - name: grangerd-daemon
    rules:
      - alert: GrangerdDown
        expr: up{job="grangerd"} == 0 or absent(up{job="grangerd"})
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: grangerd cannot be scraped, so no sensor is being watched.

      # Answering, but not doing its job. The engine's clock is checked here too, in case the daemon cannot tell.
      - alert: GrangerdDeaf
        expr: |
          max by (job, instance) (
            grangerd_healthy == 0
            or grangerd_store_writable == 0
            or time() - grangerd_last_tick_timestamp_seconds > 300
          )
          unless on (job, instance) (grangerd_healthy == 0 and on (job, instance) grangerd_notifier_up == 1)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: grangerd is running but is not storing or scoring readings.
          page: 'http://{{ $labels.instance }}/'

      - alert: GrangerdScoringLate
        expr: |
          grangerd_scoring_lag_seconds > grangerd_scoring_lag_bound_seconds
          unless on (job, instance) grangerd_notifier_up
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: 'grangerd is {{ $value | humanizeDuration }} behind with its scoring, so alerts come late.'
          page: 'http://{{ $labels.instance }}/'

      # Also catches a daemon that keeps crashing before it is ready.
      - alert: GrangerdNotReady
        expr: max_over_time(grangerd_ready[5m]) == 0
        for: 25m
        labels:
          severity: critical
        annotations:
          summary: grangerd has not finished starting in half an hour.

      # Six hours allow for slow sensors and for files that arrive in batches. Shorten it if yours report often.
      - alert: GrangerdNoReadings
        expr: |
          sum by (job, instance) (increase(grangerd_readings_total[1h])) == 0
          unless on (job, instance) (grangerd_healthy == 0 and on (job, instance) grangerd_notifier_up)
        for: 5h
        labels:
          severity: critical
        annotations:
          summary: grangerd has stored no reading for six hours.

      - alert: GrangerdWatchingNothing
        expr: sum by (job, instance) (max_over_time(grangerd_series{state="watched"}[10m])) == 0
        for: 1d
        labels:
          severity: warning
        annotations:
          summary: grangerd has watched no series for a day. The list of series gives each one's reason.
          page: 'http://{{ $labels.instance }}/series'

      # The windows in the rules below outlast a restart.
      - alert: GrangerdSourceDown
        expr: max_over_time(grangerd_source_up[3m]) == 0 unless on (job, instance) grangerd_notifier_up
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: 'grangerd cannot read {{ $labels.source }}.'
          page: 'http://{{ $labels.instance }}/#sources'

      - alert: GrangerdRejectingReadings
        expr: |
          sum by (job, instance, source) (rate(grangerd_rejected_total{reason!="missing_code"}[30m]))
          > on (job, instance, source) rate(grangerd_readings_total[30m])
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: 'grangerd refuses more from {{ $labels.source }} than it stores.'
          page: 'http://{{ $labels.instance }}/#sources'

      - alert: GrangerdRefitsFailing
        expr: increase(grangerd_refit_failures_total[6h]) > 2 and increase(grangerd_refits_total[6h]) == 0
        labels:
          severity: warning
        annotations:
          summary: grangerd's refits keep failing, so its models are growing old.

      - alert: GrangerdPushFailing
        expr: |
          increase(grangerd_alertmanager_push_failures_total[10m]) > 0
          and increase(grangerd_alertmanager_pushes_total[10m]) == 0
          unless on (job, instance) grangerd_healthy == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: 'grangerd cannot deliver alerts to {{ $labels.alertmanager }}.'

      - alert: GrangerdStoreDamaged
        expr: grangerd_store_damaged_total > 0
        labels:
          severity: warning
        annotations:
          summary: grangerd found part of its store damaged or deleted. Check the disk; a restart clears this alert.
          page: 'http://{{ $labels.instance }}/'

      - alert: GrangerdReloadRefused
        expr: grangerd_config_ok == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: grangerd refused its new settings and would not start with them. Run `grangerd check`.
