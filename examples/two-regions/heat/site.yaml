heat_template_version: 2021-04-16

description: One site of a replicated service. It makes a token and renders the site's configuration.

parameters:
  role:
    type: string
    constraints:
      - allowed_values: [primary, standby]
  join_token:
    description: The token of the site to follow.
    type: string
    default: none
    hidden: true

resources:
  token:
    type: OS::Heat::RandomString
    properties:
      length: 24

outputs:
  token:
    value: { get_attr: [token, value] }
  config:
    value:
      str_replace:
        template: { get_file: site.conf }
        params:
          $role: { get_param: role }
          $join_token: { get_param: join_token }
