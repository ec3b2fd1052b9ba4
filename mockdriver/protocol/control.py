"""The messages of protos/control.proto. control.pyi lists them."""

from mockdriver.protocol.descriptors import load

globals().update(load("control"))
