# Prometheus rules for servers that are scraped under the job name `flyball`.
groups:
  - name: flyball
    rules:
      - alert: FlyballDown
        expr: up{job="flyball"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: '{{ $labels.instance }} does not answer'}
      - alert: FlyballStateDown
        expr: flyball_state_up == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: '{{ $labels.instance }} waits for its database'}
      - alert: FlyballJobFailed
        expr: flyball_job_failed == 1
        labels: {severity: critical}
        annotations: {summary: 'The job {{ $labels.job_id }} has failed, and will not restart'}
      - alert: FlyballJobKeepsRestarting
        expr: increase(flyball_job_restarts_total[10m]) > 3
        labels: {severity: warning}
        annotations: {summary: 'The job {{ $labels.job_id }} keeps failing'}
      - alert: FlyballJobWaitsForRestart
        expr: flyball_job_restarting == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: 'The job {{ $labels.job_id }} has failed, and does not run yet'}
      - alert: FlyballJobStalled
        expr: flyball_job_stalled == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: 'The job {{ $labels.job_id }} gets no message through'}
      - alert: FlyballDeadLetters
        expr: flyball_job_dead_letters > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: 'The job {{ $labels.job_id }} has {{ $value }} dead letters'}
      - alert: FlyballAlertsUnsent
        expr: flyball_alerts_unsent > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: '{{ $labels.instance }} cannot deliver its own alerts'}
