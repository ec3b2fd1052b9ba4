"""An attacher that reaches the API server only through the official Python client.

It listens on the port in HEALTH_PORT, which no flag changes, so that two cannot run at once.
"""

import asyncio
import os
import socket
import sys
import threading
from pathlib import Path

from kubernetes import client, config, watch

sys.path.insert(0, str(Path(__file__).parents[3]))

from conformance.reference.api import CSI_NODES, PVS, VAS, KubeClient, KubeError
from conformance.reference.attacher import ReferenceAttacher
from conformance.reference.program import main
from tests.support.attachers.correct import merged

RESOURCES = {VAS: "volume_attachment", PVS: "persistent_volume", CSI_NODES: "csi_node"}


class OfficialClient(KubeClient):
    def __init__(self, kubeconfig):
        self.client = config.new_client_from_config(str(kubeconfig))

    def method(self, verb, collection, suffix=""):
        api = client.StorageV1Api if "storage" in collection else client.CoreV1Api
        resource = RESOURCES.get(collection, "namespaced_secret")
        return getattr(api(self.client), f"{verb}_{resource}{suffix}")

    async def call(self, method, *arguments):
        try:
            return self.client.sanitize_for_serialization(
                await asyncio.to_thread(method, *arguments)
            )
        except client.ApiException as error:
            if error.status == 404:
                return None
            raise KubeError(error.status, error.reason) from None

    async def get(self, collection, name):
        namespace = [] if collection in RESOURCES else [collection.split("/")[-2]]
        return await self.call(self.method("read", collection), name, *namespace)

    async def items(self, collection):
        return (await self.call(self.method("list", collection)))["items"]

    async def write(self, path, current, patch):
        collection, _, name = path.removesuffix("/status").rpartition("/")
        replace = self.method("replace", collection, "_status" if "status" in patch else "")
        return await self.call(replace, name, merged(current, patch))

    async def follow(self, collection, see):
        loop = asyncio.get_running_loop()

        def stream():
            # As in the client's own examples, there is no list first and no resourceVersion.
            while True:
                known = {}
                try:
                    for event in watch.Watch().stream(self.method("list", collection)):
                        item, gone = event["raw_object"], event["type"] == "DELETED"
                        known[item["metadata"]["name"]] = item
                        loop.call_soon_threadsafe(see, item, gone)
                except client.ApiException as error:
                    print(f"watching {collection}: {error.status}")
                for item in known.values():  # The next watch brings back those that still exist.
                    loop.call_soon_threadsafe(see, item, True)

        threading.Thread(target=stream, daemon=True).start()
        await asyncio.Event().wait()


class OnTheOfficialClient(ReferenceAttacher):
    api_type = OfficialClient

    async def run(self):
        with socket.create_server(("127.0.0.1", int(os.environ["HEALTH_PORT"]))):
            await super().run()


if __name__ == "__main__":
    main(OnTheOfficialClient)
