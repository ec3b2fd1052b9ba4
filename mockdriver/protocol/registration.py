"""The messages of protos/registration.proto. registration.pyi lists them."""

from mockdriver.protocol.descriptors import load

globals().update(load("registration"))
