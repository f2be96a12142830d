# Alert rules for sparkwright's metrics. They expect the scrape job to be named `sparkwright`.
groups:
  - name: sparkwright
    rules:
      - alert: SparkUnreachable
        expr: up{job="sparkwright"} == 0 or time() - sparkwright_readings_timestamp_seconds > 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} gives no fresh metrics. Run `sparkwright status`."
      - alert: SparkDown
        expr: sparkwright_healthy == 0 and sparkwright_paused == 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "The server {{ with $labels.server }}{{ . }} {{ end }}on {{ $labels.instance }} does not answer. Run `sparkwright status`."
      - alert: SparkCrashLoop
        expr: increase(sparkwright_engine_restarts_total[30m]) >= 3
        labels: {severity: critical}
        annotations:
          summary: "The engine {{ with $labels.server }}of {{ . }} {{ end }}on {{ $labels.instance }} keeps crashing. Run `sparkwright logs`."
      - alert: SparkUnverified
        expr: sparkwright_verified == 0 and sparkwright_healthy == 1 and sparkwright_paused == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The server {{ with $labels.server }}{{ . }} {{ end }}on {{ $labels.instance }} is unverified. Run `sparkwright verify`."
      - alert: SparkVerificationFailed
        expr: sparkwright_last_verification_passed == 0
        labels: {severity: warning}
        annotations:
          summary: "The verification of {{ with $labels.server }}{{ . }} on {{ end }}{{ $labels.instance }} failed, or it got slower. Run `sparkwright verify`."
      - alert: SparkMemoryLow
        expr: sparkwright_memory_available_bytes < 5 * 2 ^ 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is short of memory. Run `sparkwright doctor`."
      - alert: SparkDiskNearlyFull
        expr: sparkwright_disk_free_ratio < 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} is nearly full. Free some space."
      - alert: SparkGpuHot
        expr: sparkwright_gpu_temperature_celsius >= 90
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The GPU of {{ $labels.instance }} is too hot. Clear its vents, or run `sparkwright stop`."
      - alert: SparkGpuClockStuck
        expr: >-
          sparkwright_gpu_clock_hertz < 1e9 and sparkwright_gpu_busy_ratio >= 0.9
          unless sparkwright_gpu_clock_hertz >= 0.9 * sparkwright_gpu_clock_limit_hertz
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The GPU of {{ $labels.instance }} is stuck at a low clock. Shut it down, and unplug its supply."
      - alert: SparkCertificateNearItsEnd
        expr: sparkwright_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.name }} is near its end. Renew it, and run `sparkwright deploy`."
      - alert: SparkRequestsFail
        expr: >-
          increase(sparkwright_usage_errors_total[15m]) >= 10
          and increase(sparkwright_usage_errors_total[15m]) > increase(sparkwright_usage_requests_total[15m]) / 2
        labels: {severity: info}
        annotations:
          summary: "Most requests of {{ $labels.name }} fail. Run `sparkwright usage` and `sparkwright logs`."
