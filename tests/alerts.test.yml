# For `promtool test rules`. In each case the job tallyroom-bad must alert, and no other.
rule_files: [../deploy/alerts.yml]
evaluation_interval: 15s
tests:
  - name: a server is down, and another missed one scrape
    interval: 15s
    input_series:
      - series: 'up{job="tallyroom-bad",instance="a"}'
        values: 0x20
      - series: 'up{job="tallyroom-good"}'
        values: 1x19 0
      - series: 'up{job="other"}'
        values: 0x20
    alert_rule_test:
      - alertname: TallyroomDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: tallyroom-bad, instance: a}
            exp_annotations: {summary: "a does not answer scrapes."}

  - name: a worker stays away, and another was started again
    interval: 15s
    input_series:
      - series: 'tallyroom_process_up{job="tallyroom-bad",instance="a",worker="1"}'
        values: 0x20
      - series: 'tallyroom_process_up{job="tallyroom-good"}'
        values: 1x17 0 0 1
    alert_rule_test:
      - alertname: TallyroomProcessDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: tallyroom-bad, instance: a, worker: "1"}
            exp_annotations: {summary: "Process 1 of a is stuck or cannot start. See the log."}

  - name: three restarts, and one
    interval: 15s
    input_series:
      - series: 'process_start_time_seconds{job="tallyroom-bad",instance="a",worker="1"}'
        values: 1x5 2x5 3x5 4x5
      - series: 'process_start_time_seconds{job="tallyroom-good"}'
        values: 1x10 2x10
    alert_rule_test:
      - alertname: TallyroomProcessRestarting
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: tallyroom-bad, instance: a, worker: "1"}
            exp_annotations: {summary: "Process 1 of a keeps ending. See the log."}

  - name: 503s for 5%, and for a few at a worker that restarts
    interval: 15s
    input_series:
      - series: 'tallyroom_votes_total{job="tallyroom-bad",outcome="accepted"}'
        values: 0+95x20
      - series: 'tallyroom_votes_total{job="tallyroom-bad",outcome="unavailable"}'
        values: 0+5x20
      - series: 'tallyroom_votes_total{job="tallyroom-good",outcome="accepted"}'
        values: 0+1000x15 0+1000x5
      - series: 'tallyroom_votes_total{job="tallyroom-good",outcome="unavailable"}'
        values: 900+1x15 0+1x5
    alert_rule_test:
      - alertname: TallyroomVotesTurnedAway
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: tallyroom-bad}
            exp_annotations: {summary: "Over 1% of votes get 503. The log has the cause."}

  - name: a tenth of the answers are slow, and a thousandth
    interval: 15s
    input_series:
      - series: 'tallyroom_answer_seconds_bucket{job="tallyroom-bad",le="2.5"}'
        values: 0+900x20
      - series: 'tallyroom_answer_seconds_bucket{job="tallyroom-bad",le="5"}'
        values: 0+1000x20
      - series: 'tallyroom_answer_seconds_bucket{job="tallyroom-bad",le="+Inf"}'
        values: 0+1000x20
      - series: 'tallyroom_answer_seconds_bucket{job="tallyroom-good",le="2.5"}'
        values: 0+999x20
      - series: 'tallyroom_answer_seconds_bucket{job="tallyroom-good",le="5"}'
        values: 0+1000x20
      - series: 'tallyroom_answer_seconds_bucket{job="tallyroom-good",le="+Inf"}'
        values: 0+1000x20
    alert_rule_test:
      - alertname: TallyroomSlowAnswers
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: tallyroom-bad}
            exp_annotations: {summary: "Over 1% of requests wait more than 2.5 s."}

  - name: every commit is throttled, and one in a thousand
    interval: 15s
    input_series:
      - series: 'tallyroom_commit_retries_total{job="tallyroom-bad",cause="throttled"}'
        values: 0+50x20
      - series: 'tallyroom_commit_votes_count{job="tallyroom-bad"}'
        values: 7x20
      - series: 'tallyroom_commit_retries_total{job="tallyroom-good",cause="throttled"}'
        values: 0+1x20
      - series: 'tallyroom_commit_votes_count{job="tallyroom-good"}'
        values: 0+1000x20
    alert_rule_test:
      - alertname: TallyroomThrottled
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: tallyroom-bad}
            exp_annotations: {summary: "DynamoDB throttles over 1% of commits. The log says whether it is a hot key or the table."}

  - name: the board stands still, and is a fold behind
    interval: 15s
    input_series:
      - series: 'tallyroom_fold_lag_seconds{job="tallyroom-bad"}'
        values: 0+15x20
      - series: 'tallyroom_fold_lag_seconds{job="tallyroom-good"}'
        values: 12x20
    alert_rule_test:
      - alertname: TallyroomBoardBehind
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: tallyroom-bad}
            exp_annotations: {summary: "The board is over 30 s behind. Votes are still taken, and tally is exact."}

  - name: folds stop, go on, and have ended with the final count
    interval: 15s
    input_series:
      - series: 'tallyroom_process_up{job="tallyroom-bad"}'
        values: 1x20
      - series: 'tallyroom_folds_total{job="tallyroom-bad",outcome="done"}'
        values: 9x20
      - series: 'tallyroom_folds_total{job="tallyroom-bad",outcome="failed"}'
        values: 0+3x20
      - series: 'tallyroom_fold_final{job="tallyroom-bad"}'
        values: 0x20
      - series: 'tallyroom_process_up{job="tallyroom-good"}'
        values: 1x20
      - series: 'tallyroom_folds_total{job="tallyroom-good",outcome="done"}'
        values: 0+3x20
      - series: 'tallyroom_process_up{job="tallyroom-over"}'
        values: 1x20
      - series: 'tallyroom_fold_final{job="tallyroom-over"}'
        values: 1x20
    alert_rule_test:
      - alertname: TallyroomNotFolding
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: tallyroom-bad}
            exp_annotations: {summary: "No folder is running and scraped, or its folds fail."}
