# The state that deploy.py ensures, as one would write it for Ansible. It is the yardstick for a run with nothing to do.
- hosts: all
  become: true
  gather_subset: ["!all", "!min", platform, hardware]
  tasks:
    - name: Preflight
      ansible.builtin.assert:
        that:
          - ansible_facts.architecture in ["x86_64", "aarch64"]
          - ansible_facts.memtotal_mb > 4096
    - name: System packages
      ansible.builtin.apt: {name: "{{ packages }}", install_recommends: false}
    - name: Service user
      ansible.builtin.user:
        {name: sparkwright, system: true, home: /var/lib/sparkwright, create_home: false, shell: /usr/sbin/nologin}
    - name: Folders
      ansible.builtin.file: {path: "{{ item }}", state: directory, mode: "755"}
      loop: "{{ folders }}"
    - name: API key
      ansible.builtin.copy:
        content: "sk-{{ lookup('ansible.builtin.password', '/dev/null', chars='hexdigits', length=48) }}\n"
        dest: /etc/sparkwright/api-keys
        force: false
        group: sparkwright
        mode: "640"
    - name: Supervisor, drop-ins and units
      ansible.builtin.copy: {src: "{{ item.value }}", dest: "{{ item.key }}", mode: "644"}
      loop: "{{ placed | dict2items }}"
      notify: Reload
    - name: Template, flags, guard, checks and locks
      ansible.builtin.unarchive: {src: "{{ release_archive }}", dest: /opt/sparkwright}
      notify: Restart
    - name: uv and the hub client
      ansible.builtin.shell:
        cmd: python3 -m venv tools && tools/bin/pip install --require-hashes -r tools/lock.txt
        chdir: /opt/sparkwright
        creates: tools/bin/uv
    - name: Runtime
      ansible.builtin.shell:
        cmd: >-
          ../../tools/bin/uv venv --allow-existing . &&
          ../../tools/bin/uv pip install --python . --compile-bytecode --require-hashes -r lock.txt
        chdir: "{{ runtime }}"
        creates: bin/vllm
    - name: Checkpoint
      ansible.builtin.command:
        cmd: >-
          /opt/sparkwright/tools/bin/hf download {{ checkpoint.model }} --revision {{ checkpoint.commit }}
          --cache-dir /var/lib/sparkwright/checkpoints
        creates: "{{ checkpoint.path }}/model.safetensors"
    - name: Memory guard and watchdog
      ansible.builtin.systemd_service: {name: sparkwright-sentinel, state: started}
    - name: Server
      ansible.builtin.systemd_service: {name: sparkwright-vllm, state: started, enabled: true}
    - name: Health
      ansible.builtin.uri: {url: "http://127.0.0.1:8000/health"}
  handlers:
    - name: Reload
      ansible.builtin.systemd_service: {daemon_reload: true}
    - name: Restart
      ansible.builtin.systemd_service: {name: sparkwright-vllm, state: restarted}
