"""The messages of protos/csi.proto. csi.pyi lists them."""

from mockdriver.descriptors import load

globals().update(load("csi"))
