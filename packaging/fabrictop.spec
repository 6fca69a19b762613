# packaging/build lays out the files and defines fabrictop_version and glibc_version.

# The binary goes in as it is, and the oldest rpm that we support can unpack it.
%global _build_id_links none
%global _binary_payload w9.gzdio

Name: fabrictop
Version: %{fabrictop_version}
Release: 1
Summary: Terminal dashboard for the health of an InfiniBand fabric
License: MIT
AutoReqProv: no
Requires: glibc >= %{glibc_version}

%description
Shows the errors, traffic and notices of every port, live, and says which
cable or switch to go to. It also reports for scripts and for Prometheus.

%files
%defattr(-,root,root,-)
/usr/bin/fabrictop
/usr/share/bash-completion/completions/*
/usr/share/fish/vendor_completions.d/*
/usr/share/zsh/site-functions/*
/usr/share/man/man1/*
/usr/share/doc/fabrictop
