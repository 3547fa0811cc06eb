"""What runs inside the OpenStack environment, and so may import OpenStack."""
