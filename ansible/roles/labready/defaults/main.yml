# docs/lab.md describes each variable.
labready_project: ""
labready_dir: ""
labready_arguments: []
labready_profile: ""
labready_environment: {}
labready_accept: [ready]
labready_window: auto
labready_python: python3
labready_checkout: "{{ role_path }}/../../.."
labready_reports: "{{ lookup('env', 'PWD') }}/labready-reports"
