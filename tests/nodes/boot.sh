#!/bin/bash
# Becomes the init of one host, in namespaces that are already its own. Usage: boot.sh ROOTFS FOLDER NAME
set -euo pipefail
rootfs=$1 folder=$2 name=$3 root=$2/root

mount --make-rprivate /
hostname "$name"
mkdir -p "$folder"/{upper,work,root}
mount -t overlay overlay -o "lowerdir=$rootfs,upperdir=$folder/upper,workdir=$folder/work" "$root"
# These cannot lie on an overlay themselves.
for part in containerd kubelet etcd; do
  mkdir -p "$folder/$part" "$root/var/lib/$part"
  mount --bind "$folder/$part" "$root/var/lib/$part"
done
echo "$name" >"$root/etc/hostname"
tr -d - </proc/sys/kernel/random/uuid >"$root/etc/machine-id"

mount -t tmpfs -o mode=755 tmpfs "$root/run"
mount -t tmpfs -o mode=755 tmpfs "$root/dev"
for device in null zero full random urandom tty; do cp -a "/dev/$device" "$root/dev/"; done
mkdir "$root/dev/pts" "$root/dev/shm"
mount -t devpts -o newinstance,ptmxmode=0666 devpts "$root/dev/pts"
ln -s pts/ptmx "$root/dev/ptmx"
ln -s null "$root/dev/kmsg"

# The kernel's settings are the machine's, so only those of this network namespace stay writable.
mount -t proc proc "$root/proc"
mount --bind "$root/proc/sys/net" "$root/proc/sys/net"
mount --rbind "$root/proc/sys" "$root/proc/sys"
mount -o remount,bind,ro "$root/proc/sys"
for setting in kernel/panic=10 kernel/panic_on_oops=1 vm/overcommit_memory=1; do
  private=$root/run/$(basename "${setting%=*}")
  echo "${setting#*=}" >"$private"
  mount --bind "$private" "$root/proc/sys/${setting%=*}"
done
echo 1 >"$root/proc/sys/net/ipv4/ip_forward"

mount -t sysfs -o ro sysfs "$root/sys"
mount -t tmpfs -o mode=755 tmpfs "$root/sys/fs/cgroup"
while read -r _ point kind options _; do
  mkdir "$root$point"
  mount -t "$kind" -o "$options" "$kind" "$root$point"
done < <(grep -E '^\S+ /sys/fs/cgroup/\S+ cgroup2? ' /proc/mounts)
mount -o remount,ro "$root/sys/fs/cgroup"  # systemd would otherwise create hierarchies that the machine lacks.

cd "$root"
pivot_root . mnt
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
hash -r
umount --lazy /mnt
mount --make-rshared /
exec env -i container=keelson setpriv --bounding-set=-sys_time,-sys_module,-sys_rawio,-syslog /lib/systemd/systemd
