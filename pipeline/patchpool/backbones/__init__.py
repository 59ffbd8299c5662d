"""Pretrained networks: loading, running and tuning them."""
