"""The mock's own driver: the CSI services over a back end in memory."""
