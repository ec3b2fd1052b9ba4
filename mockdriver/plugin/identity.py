"""The Identity service."""

from functools import cache
from importlib import metadata

from mockdriver.config import capabilities
from mockdriver.plugin.service import Proposal, Service
from mockdriver.protocol import csi


@cache
def version() -> str:
    try:
        return metadata.version("csi-conformance")
    except metadata.PackageNotFoundError:
        return "unknown"


class IdentityService(Service):
    def GetPluginInfo(self, request: csi.GetPluginInfoRequest) -> Proposal:
        return Proposal(csi.GetPluginInfoResponse(name=self.config.name, vendor_version=version()))

    def GetPluginCapabilities(self, request: csi.GetPluginCapabilitiesRequest) -> Proposal:
        names = self.capabilities_among(capabilities.PLUGIN)
        listed = [{"service": {"type": name}} for name in names]
        if "EXPAND_VOLUME" in self.advertised:
            listed.append({"volume_expansion": {"type": self.config.expansion.upper()}})
        return Proposal(csi.GetPluginCapabilitiesResponse(capabilities=listed))

    def Probe(self, request: csi.ProbeRequest) -> Proposal:
        return Proposal(csi.ProbeResponse(ready={"value": True}))
