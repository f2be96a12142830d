sparks:
  hosts:
    # spark1:
    #   ansible_host: 192.0.2.10
    #   ansible_user: me
    #
    # Or, when you sit at the Spark itself:
    # "@local":
