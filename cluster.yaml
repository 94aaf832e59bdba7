# A Ray cluster on AWS for raycrawl. docs/operations.md says how to launch and use it.
cluster_name: raycrawl  # deploy/head-policy.json has this name too.
auth_mode: token
max_workers: 20
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false  # A spot instance cannot be stopped.

auth:
  ssh_user: admin

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # It runs the driver and Ray's own daemons, and no fetch task.
    node_config:
      InstanceType: m6i.large
      IamInstanceProfile: {Name: raycrawl-head}  # deploy/create_roles.py makes both profiles.
      # EC2 looks up the newest Debian 13 in the region. Ubuntu has Chromium only as a snap.
      ImageId: &image resolve:ssm:/aws/service/debian/release/13/latest/amd64
      MetadataOptions: &metadata {HttpTokens: required}
      BlockDeviceMappings: &disk
        - DeviceName: /dev/xvda
          Ebs: {VolumeSize: 150, VolumeType: gp3, DeleteOnTermination: true}
      # Ray copies files with rsync before it runs any setup command. `bootcmd` ends before SSH lets Ray in.
      UserData: &boot |
        #cloud-config
        bootcmd:
          - command -v rsync || (apt-get update -qq && apt-get install -y -qq rsync)
  worker:
    min_workers: 0  # A crawl asks for the workers that it can use.
    max_workers: 20
    resources: {}
    node_config:
      InstanceType: m6i.2xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: raycrawl-worker}
      ImageId: *image
      MetadataOptions: *metadata
      BlockDeviceMappings: *disk
      UserData: *boot

file_mounts:
  ~/raycrawl: .
rsync_exclude: ["**/.git", "**/.git/**"]
rsync_filter: [.gitignore]
cluster_synced_files: []

setup_commands:
  # A new machine's own updates may hold apt's locks for a while.
  - for try in $(seq 30); do sudo apt-get update -qq && break; sleep 10; done
  - >-
    sudo DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300
    gcc libc6-dev python3-dev python3-venv chromium-headless-shell
  - test -x ~/venv/bin/pip || python3 -m venv ~/venv
  # Debian keeps /tmp in memory, so the crawl's spilled queues and Ray's logs go to the disk instead.
  - grep -q venv/bin/activate ~/.bashrc || echo '. ~/venv/bin/activate; export TMPDIR=/var/tmp' >> ~/.bashrc
  - mkdir -p /var/tmp/ray && ln -sfn /var/tmp/ray /tmp/ray
  - pip install --quiet --constraint ~/raycrawl/constraints.txt ~/raycrawl
  # The install goes on without the compiled parts if they fail to build, and the crawl would then be slow.
  - python -I -c 'import raycrawl.web.compiled.core'
head_setup_commands:
  - pip install --quiet --constraint ~/raycrawl/constraints.txt boto3
  # The package's own service would listen on every interface, and could not see Ray's list of nodes.
  - sudo systemctl mask prometheus.service
  - >-
    sudo DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300
    prometheus

# The dashboard can run any code, and Prometheus has no login. So both listen on loopback, and are reached through SSH.
head_start_ray_commands:
  - >-
    /sbin/start-stop-daemon --start --oknodo --background --output ~/prometheus.log --exec /usr/bin/prometheus --
    --web.listen-address=127.0.0.1:9090 --config.file=$HOME/raycrawl/deploy/prometheus.yml
    --storage.tsdb.path=$HOME/prometheus
  - ray stop
  # By default `ray job stop` would kill a crawl after 3 s, before its uploads are sure to be done.
  - >-
    ulimit -n 65536; RAY_JOB_STOP_WAIT_TIME_S=120 ray start --head --port=6379 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; RAY_JOB_STOP_WAIT_TIME_S=120 ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
