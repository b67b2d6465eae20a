# Prometheus alert rules for Tallyroom. See docs/deploying.md.
# Give each election a job of its own whose name begins with "tallyroom", with its gateways and its folders.
groups:
  - name: tallyroom
    rules:
      - alert: TallyroomDown
        expr: up{job=~"tallyroom.*"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."

      - alert: TallyroomProcessDown
        expr: tallyroom_process_up == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Process {{ $labels.worker }} of {{ $labels.instance }} is stuck or cannot start. See the log."

      - alert: TallyroomProcessRestarting
        expr: changes(process_start_time_seconds{job=~"tallyroom.*"}[10m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "Process {{ $labels.worker }} of {{ $labels.instance }} keeps ending. See the log."

      - alert: TallyroomVotesTurnedAway
        expr: |
          sum by (job) (rate(tallyroom_votes_total{outcome="unavailable"}[1m]))
            / sum by (job) (rate(tallyroom_votes_total[1m])) > 0.01
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Over 1% of votes get 503. The log has the cause."

      - alert: TallyroomSlowAnswers
        expr: histogram_quantile(0.99, sum by (job, le) (rate(tallyroom_answer_seconds_bucket[1m]))) > 2.5
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of requests wait more than 2.5 s."

      - alert: TallyroomThrottled
        expr: |
          sum by (job) (rate(tallyroom_commit_retries_total{cause="throttled"}[1m]))
            / sum by (job) (rate(tallyroom_commit_votes_count[1m])) > 0.01
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "DynamoDB throttles over 1% of commits. The log says whether it is a hot key or the table."

      - alert: TallyroomBoardBehind
        expr: max by (job) (tallyroom_fold_lag_seconds) > 30
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The board is over 30 s behind. Votes are still taken, and tally is exact."

      - alert: TallyroomNotFolding
        # A fold that finds nothing new also counts as done, so this works before the first vote.
        expr: |
          count by (job) (tallyroom_process_up)
            unless sum by (job) (rate(tallyroom_folds_total{outcome="done"}[2m])) > 0
            unless max by (job) (tallyroom_fold_final) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "No folder is running and scraped, or its folds fail."
