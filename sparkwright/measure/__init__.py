"""`sparkwright bench` and `sparkwright ladder`: measurements that judge no deploy."""
