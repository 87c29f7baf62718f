max_log=8388608
stop_seconds=20
