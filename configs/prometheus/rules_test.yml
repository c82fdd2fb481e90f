# promtool test rules rules_test.yml
rule_files:
  - rules.yml
evaluation_interval: 1m

tests:
  - name: an alert carries its explanation and page, and resolves when the daemon says so
    interval: 1m
    input_series:
      - { series: 'up{job="grangerd",instance="box:9788"}', values: 1x20 }
      - { series: 'grangerd_ready{job="grangerd",instance="box:9788"}', values: 1x20 }
      - series: 'grangerd_alert_firing{job="grangerd",instance="box:9788",series="weir/\"level\" & m",kind="dependency"}'
        values: _ _ 1x5 stale
      - series: 'grangerd_alert_info{job="grangerd",instance="box:9788",series="weir/\"level\" & m",kind="dependency",summary="It reads 0.4 m high."}'
        values: _ _ 1x5 stale
    alert_rule_test:
      - { eval_time: 1m, alertname: GrangerdAlert }
      - eval_time: 2m
        alertname: GrangerdAlert
        exp_alerts:
          - exp_labels: { job: grangerd, instance: "box:9788", series: 'weir/"level" & m', kind: dependency, severity: warning }
            exp_annotations:
              summary: It reads 0.4 m high.
              page: http://box:9788/series?name=weir%2F%22level%22+%26+m
      - { eval_time: 8m, alertname: GrangerdAlert }

  - name: an outage of an hour and the start after it neither resolve nor page
    interval: 1m
    input_series:
      - { series: 'up{job="grangerd",instance="box:9788"}', values: 1x4 0x59 1x20 }
      - { series: 'grangerd_ready{job="grangerd",instance="box:9788"}', values: 1x4 stale _x59 0x4 1x15 }
      - series: 'grangerd_alert_firing{job="grangerd",instance="box:9788",series="pump",kind="stuck"}'
        values: 1x4 stale _x64 1x4 stale
      - series: 'grangerd_alert_firing{job="grangerd",instance="box:9788",series="replayed",kind="stuck"}'
        values: _x66 1 1 stale
    promql_expr_test:
      - expr: sum by (series) (count_over_time(ALERTS{alertname="GrangerdAlert",alertstate="firing"}[90m]))
        eval_time: 80m
        exp_samples:
          - { labels: '{series="pump"}', value: 75 } # every minute from 0 to 74
    alert_rule_test:
      - eval_time: 30m
        alertname: GrangerdAlert
        exp_alerts:
          - exp_labels: { job: grangerd, instance: "box:9788", series: pump, kind: stuck, severity: warning }
            exp_annotations:
              summary: pump had an open stuck alert when grangerd was last heard.
              page: http://box:9788/series?name=pump
      - { eval_time: 7m, alertname: GrangerdDown }
      - eval_time: 8m
        alertname: GrangerdDown
        exp_alerts:
          - exp_labels: { job: grangerd, instance: "box:9788", severity: critical }
            exp_annotations: { summary: "grangerd cannot be scraped, so no sensor is being watched." }

  - name: a daemon taken out of the scrape job takes its alerts with it, and is missed
    interval: 1m
    input_series:
      - { series: 'up{job="grangerd",instance="box:9788"}', values: 1x4 stale }
      - { series: 'grangerd_ready{job="grangerd",instance="box:9788"}', values: 1x4 stale }
      - { series: 'grangerd_alert_firing{job="grangerd",instance="box:9788",series="pump",kind="stuck"}', values: 1x4 stale }
    alert_rule_test:
      - { eval_time: 6m, alertname: GrangerdAlert }
      - eval_time: 10m
        alertname: GrangerdDown
        exp_alerts:
          - exp_labels: { job: grangerd, severity: critical }
            exp_annotations: { summary: "grangerd cannot be scraped, so no sensor is being watched." }

  - name: a healthy day with a restart raises nothing
    interval: 1m
    input_series:
      - { series: 'up{job="grangerd",instance="a"}', values: 1x99 0 1x1500 }
      - { series: 'grangerd_ready{job="grangerd",instance="a"}', values: 1x99 stale 0 0 1x1498 }
      - { series: 'grangerd_healthy{job="grangerd",instance="a"}', values: 1x99 stale 1x1500 }
      - { series: 'grangerd_last_tick_timestamp_seconds{job="grangerd",instance="a"}', values: 0+60x1601 }
      - { series: 'grangerd_series{job="grangerd",instance="a",state="watched"}', values: 5x99 stale 0 0 5x1498 }
      - { series: 'grangerd_source_up{job="grangerd",instance="a",source="s"}', values: 1x99 stale 0 1x1499 }
      - { series: 'grangerd_readings_total{job="grangerd",instance="a",source="s"}', values: 0+50x99 stale 0+50x1500 }
      - { series: 'grangerd_rejected_total{job="grangerd",instance="a",source="s",reason="r"}', values: 0+1x99 stale 0+1x1500 }
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertstate="firing"}[27h])', eval_time: 26h }

  - name: what the daemon sends itself is not raised again, unless it can reach nobody
    interval: 1m
    input_series:
      - { series: 'grangerd_notifier_up{job="grangerd",instance="telling",notifier="n"}', values: 1x400 }
      - { series: 'grangerd_ready{job="grangerd",instance="telling"}', values: 1x400 }
      - { series: 'grangerd_alert_firing{job="grangerd",instance="telling",series="pump",kind="stuck"}', values: 1x400 }
      - { series: 'grangerd_healthy{job="grangerd",instance="telling"}', values: 0x400 }
      - { series: 'grangerd_source_up{job="grangerd",instance="telling",source="s"}', values: 0x400 }
      - { series: 'grangerd_readings_total{job="grangerd",instance="telling",source="s"}', values: 7x400 }
      - { series: 'grangerd_notifier_up{job="grangerd",instance="mute",notifier="m"}', values: 0x400 }
      - { series: 'grangerd_healthy{job="grangerd",instance="mute"}', values: 0x400 }
      - { series: 'grangerd_alertmanager_pushes_total{job="grangerd",instance="mute",alertmanager="m"}', values: 3x400 }
      - { series: 'grangerd_alertmanager_push_failures_total{job="grangerd",instance="mute",alertmanager="m"}', values: 0+1x400 }
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing",instance!=""})
        eval_time: 390m
        exp_samples:
          - { labels: '{alertname="GrangerdDeaf",instance="mute"}', value: 1 }

  - name: each way of being deaf
    interval: 1m
    input_series:
      - { series: 'grangerd_healthy{job="grangerd",instance="unhealthy"}', values: 0x1500 }
      - { series: 'grangerd_store_writable{job="grangerd",instance="full"}', values: 0x1500 }
      - { series: 'grangerd_last_tick_timestamp_seconds{job="grangerd",instance="hung"}', values: 0x1500 }
      - { series: 'grangerd_ready{job="grangerd",instance="starting"}', values: 0x1500 }
      - { series: 'grangerd_readings_total{job="grangerd",instance="starved",source="s"}', values: 7x1500 }
      - { series: 'grangerd_series{job="grangerd",instance="idle",state="watched"}', values: 0x1500 }
      - { series: 'grangerd_source_up{job="grangerd",instance="cut",source="s"}', values: 0x1500 }
      - { series: 'grangerd_readings_total{job="grangerd",instance="picky",source="s"}', values: 0+1x1500 }
      - { series: 'grangerd_rejected_total{job="grangerd",instance="picky",source="s",reason="r"}', values: 0+9x1500 }
      - { series: 'grangerd_refits_total{job="grangerd",instance="stale"}', values: 4x1500 }
      - { series: 'grangerd_refit_failures_total{job="grangerd",instance="stale"}', values: 0+1x1500 }
      - { series: 'grangerd_alertmanager_pushes_total{job="grangerd",instance="mute",alertmanager="m"}', values: 3x1500 }
      - { series: 'grangerd_alertmanager_push_failures_total{job="grangerd",instance="mute",alertmanager="m"}', values: 0+1x1500 }
      - { series: 'grangerd_store_damaged_total{job="grangerd",instance="worn"}', values: 1x1500 }
      - { series: 'grangerd_config_ok{job="grangerd",instance="edited"}', values: 0x1500 }
      - { series: 'grangerd_scoring_lag_seconds{job="grangerd",instance="late"}', values: 900x1500 }
      - { series: 'grangerd_scoring_lag_bound_seconds{job="grangerd",instance="late"}', values: 300x1500 }
      - { series: 'grangerd_scoring_lag_seconds{job="grangerd",instance="prompt"}', values: 20x1500 }
      - { series: 'grangerd_scoring_lag_bound_seconds{job="grangerd",instance="prompt"}', values: 300x1500 }
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing",instance!=""})
        eval_time: 25h
        exp_samples:
          - { labels: '{alertname="GrangerdDeaf",instance="unhealthy"}', value: 1 }
          - { labels: '{alertname="GrangerdDeaf",instance="full"}', value: 1 }
          - { labels: '{alertname="GrangerdDeaf",instance="hung"}', value: 1 }
          - { labels: '{alertname="GrangerdScoringLate",instance="late"}', value: 1 }
          - { labels: '{alertname="GrangerdNotReady",instance="starting"}', value: 1 }
          - { labels: '{alertname="GrangerdNoReadings",instance="starved"}', value: 1 }
          - { labels: '{alertname="GrangerdWatchingNothing",instance="idle"}', value: 1 }
          - { labels: '{alertname="GrangerdSourceDown",instance="cut"}', value: 1 }
          - { labels: '{alertname="GrangerdRejectingReadings",instance="picky"}', value: 1 }
          - { labels: '{alertname="GrangerdRefitsFailing",instance="stale"}', value: 1 }
          - { labels: '{alertname="GrangerdPushFailing",instance="mute"}', value: 1 }
          - { labels: '{alertname="GrangerdStoreDamaged",instance="worn"}', value: 1 }
          - { labels: '{alertname="GrangerdReloadRefused",instance="edited"}', value: 1 }
