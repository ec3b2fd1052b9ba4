"""Holds the attacher to the roles of `--rbac`. The API server decides, by impersonation."""

import re

from aiohttp import web

from conformance.attacher.proxy.leases import LEASE_PATH
from conformance.attacher.proxy.messages import ApiReply
from conformance.history.events import Forbidden
from conformance.kube.client import Api
from conformance.kube.rbac import Account
from conformance.recording.log import EventLog

_VERBS = {"POST": "create", "PUT": "update"}
_REFUSAL = re.compile(r'User "[^"]*" cannot \w+( [\w ]+ "[^"]*")+( at the cluster scope)?')


class Rights:
    def __init__(self, api: Api, log: EventLog) -> None:
        self.account: Account | None = None
        """Whose rights the attacher has. With None it has the suite's."""
        self.reviewing = 0
        """How many requests for a Lease wait for the API server to allow them."""
        self._api, self._log = api, log
        self._reviews: dict[tuple[str, str, str], bool] = {}
        self._noted: set[str] = set()

    def headers(self) -> dict[str, str]:
        return {"Impersonate-User": self.account.user} if self.account else {}

    def note(self, request: web.BaseRequest, answer: ApiReply) -> None:
        """Record a refusal for lack of rights, once for each message."""
        # The message stands as text in the body, whether that is JSON or protobuf.
        refusal = _REFUSAL.search(answer.body.decode(errors="replace").replace('\\"', '"'))
        if self.account and refusal and refusal[0] not in self._noted:
            self._noted.add(refusal[0])
            self._log.add(Forbidden(self._log.now(), request.method, request.path, refusal[0]))

    async def refuse_lease(self, request: web.BaseRequest) -> ApiReply | None:
        """The proxy answers for Leases itself, so it has to ask whether the roles allow it."""
        match = LEASE_PATH.fullmatch(request.path)
        if not match or not self.account or not self.account.judge_leases:
            return None
        verb = _VERBS.get(request.method, request.method.lower())
        _, namespace, name = match.groups("")
        if (key := (verb, namespace, name)) not in self._reviews:
            what = {"group": "coordination.k8s.io", "resource": "leases"}
            what |= {"verb": verb, "namespace": namespace, "name": name}
            self.reviewing += 1
            try:
                self._reviews[key] = await self.account.may(self._api, what)
            finally:
                self.reviewing -= 1
        if self._reviews[key]:
            return None
        message = (
            f'User "{self.account.user}" cannot {verb} resource "leases" in API group '
            f'"coordination.k8s.io" in the namespace "{namespace}"'
        )
        self.note(request, refusal := ApiReply.failure(403, "Forbidden", message))
        return refusal
