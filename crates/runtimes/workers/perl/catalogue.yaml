- name: perl
  family: perl
  convention: fission
  title: Perl
  imageNames: [perl-env]
  defaultImage: ghcr.io/fission/perl-env
  minimumVersion: "5.26"
  extensions: [pl, pm]
  dependencyFile: cpanfile
  requestsPerInstance: 32
  toolchain:
    executables: ["perl{}", perl]
    probe:
      - "{toolchain}"
      - -MCwd=realpath
      - -E
      - say for sprintf('%vd', $^V), realpath($^X), grep { -d } '/etc/perl'
    remedy: "install it (Debian: apt install perl libdancer2-perl cpanminus)"
  installer:
    # Fission's image has Dancer2, and its compiled parts suit only one Perl.
    isNeededInPods: false
    manifests: [install.sh]
    commands:
      - [sh, install.sh, "{toolchain}"]
    remedy: "install Dancer2 (Debian: apt install libdancer2-perl), or let cpanm reach CPAN"
  command: ["{toolchain}", "-I{worker}/lib", "{worker}/main.pl", "{libraries}"]
  startupVariables: ["PERL*", "DANCER_*", "PLACK_*"]
  builder:
    script: build.sh
    aliases: [perl]
    companions: [cpanm]
    env:
      HEARTH_SOURCE: "{worker}"
    passedVariables: [PERL_CPANM_OPT]
