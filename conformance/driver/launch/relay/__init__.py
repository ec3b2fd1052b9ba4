"""Stands between a driver and its back end, to record requests and to fail them on demand.

`engine` decides what happens to a request, `transports` has the two ways in which a driver reaches
the relay, and `connection` carries the bytes. All of it lives on the shared event loop.
"""
