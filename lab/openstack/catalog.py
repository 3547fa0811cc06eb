"""What the lab's cloud consists of: its daemons, their endpoints, and its accounts."""

from dataclasses import dataclass

REGION = "RegionOne"
SECOND_REGION = "RegionTwo"


@dataclass(frozen=True)
class Daemon:
    name: str
    service: str
    port: int
    types: tuple[str, ...]
    path: str = ""
    region: str = REGION

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}{self.path}"


KEYSTONE = Daemon("keystone", "keystone", 5000, ("identity",), "/v3")
PLACEMENT = Daemon("placement", "placement", 8778, ("placement",))

DAEMONS = [
    KEYSTONE,
    PLACEMENT,
    Daemon("glance", "glance", 9292, ("image",)),
    Daemon("heat", "heat", 8004, ("orchestration",), "/v1/%(project_id)s"),
    Daemon("heat-two", "heat", 8005, ("orchestration",), "/v1/%(project_id)s", SECOND_REGION),
    Daemon("barbican", "barbican", 9311, ("key-manager",)),
    Daemon("neutron", "neutron", 9696, ("network",)),
    Daemon("nova", "nova", 8774, ("compute",), "/v2.1"),
    Daemon("cinder", "cinder", 8776, ("block-storage", "volumev3"), "/v3/%(project_id)s"),
    Daemon("zun", "zun", 9517, ("container",), "/v1"),
]


@dataclass(frozen=True)
class Account:
    """A user, with a project of the same name. No password occurs by chance, so tests can search for them."""

    name: str
    password: str
    roles: tuple[str, ...]

    @property
    def auth(self) -> dict[str, str]:
        return {
            "auth_url": KEYSTONE.url,
            "username": self.name,
            "password": self.password,
            "project_name": self.name,
            "user_domain_name": "Default",
            "project_domain_name": "Default",
        }


ADMIN = Account("admin", "admin-password-q7Zk2vXw", ("admin", "creator"))
SERVICE = Account("service", "service-password-h3Rn8cLp", ("admin", "service"))
CLOUDS = {
    "lab": Account("lab", "lab-password-m4Tj9sYb", ("member", "creator")),
    "lab-admin": ADMIN,
    "lab-other": Account("other", "other-password-d6Wf1gNc", ("member", "creator")),
}

# Heat makes the users that a stack needs in a domain of its own, where the service user is an admin.
HEAT_DOMAIN = "heat"
