- name: Keep the report on the control machine
  ansible.builtin.copy:
    content: "{{ labready_report | combine({'inventory_name': inventory_hostname}) | to_nice_json }}"
    dest: "{{ labready_reports }}/{{ inventory_hostname }}-{{ labready_project | basename | default('project', true) }}.json"
    mode: "0644"
  delegate_to: localhost
  become: false
  changed_when: false
  when: not ansible_check_mode
