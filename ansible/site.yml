# ansible-playbook -i INVENTORY ansible/site.yml -e labready_project=pytorch
- name: Set a project up with labready
  hosts: all
  gather_facts: false
  roles:
    - labready
