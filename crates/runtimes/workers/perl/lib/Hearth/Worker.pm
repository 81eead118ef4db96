package Hearth::Worker;

# Takes the process from READY through LOAD to serving.

use v5.26;
use warnings;
use experimental qw(signatures);

use Config qw(%Config);
use Fcntl  qw(F_SETFD);

use Hearth::Connection qw(READY LOAD LOADED FAILED);
use Hearth::Entrypoint;
use Hearth::Failure;
use Hearth::Server;

use constant { FRAMES_FD => 3, TICKETS_FD => 4 };

my $OWN_LIBRARY = __FILE__ =~ s{/Hearth/Worker[.]pm\z}{}r;
my $MAIN        = $0;

sub new ( $class, $libraries ) {

    # Perl marks these close-on-exec.
    open my $frames,  '+<&=:raw', FRAMES_FD  or die "descriptor 3 is not open: $!\n";
    open my $tickets, '<&=:raw',  TICKETS_FD or die "descriptor 4 is not open: $!\n";
    $| = 1;
    $SIG{TERM} = sub { exit 0 };

    # Unlike IGNORE, a handler is not inherited by other programs.
    $SIG{PIPE} = sub { };

    my $connection = Hearth::Connection->new( $frames, $frames, $tickets );
    return bless { libraries => $libraries, connection => $connection, descriptors => [ $frames, $tickets ] }, $class;
}

sub start ( $self, $is_pooled ) {
    $self->_load_dancer;
    if ($is_pooled) {
        require Hearth::Rehearsal;
        Hearth::Rehearsal::perform("$OWN_LIBRARY/../sample");
    }
    $self->{connection}->transmit( kind => READY );

    my ( $convention, $code, $entrypoint ) = $self->_receive_order;
    return $self->_refuse("this worker runs fission functions, not $convention") if $convention ne 'fission';

    my @installed = _installed_folders($code);
    $self->_restart( $code, $entrypoint ) if _replaces_loaded_code(@installed);
    unshift @INC, @installed;
    return $self->_serve( $code, $entrypoint );
}

# Goes on with a LOAD that the process received before it restarted.
sub resume ( $self, $code, $entrypoint ) {
    unshift @INC, _installed_folders($code);
    eval { $self->_load_dancer; 1 } or return $self->_refuse( Hearth::Failure::describe( $@, $code ) );
    return $self->_serve( $code, $entrypoint );
}

# The installed one, or else hearth's.
sub _load_dancer ($self) {
    unshift @INC, _local_library( $self->{libraries} ) if !grep { -f "$_/Dancer2.pm" } @INC;
    require Hearth::Function;
    require JSON::MaybeXS;
    return;
}

# Sets the variables, and returns the rest. All are UTF-8 bytes.
sub _receive_order ($self) {
    my $frame = $self->{connection}->receive;
    die "expected LOAD, not a frame of kind $frame->{kind}\n" if $frame->{kind} != LOAD;

    my $order = JSON::MaybeXS::decode_json( $frame->{payload} );
    my %env   = map { _bytes($_) } %{ $order->{env} // {} };
    @ENV{ keys %env } = values %env;
    return map { _bytes($_) } @{$order}{qw(convention code entrypoint)};
}

sub _serve ( $self, $code, $entrypoint ) {
    my $function = eval { Hearth::Function->load( $code, $entrypoint ) }
      or return $self->_refuse( Hearth::Failure::describe( $@, $code ) );
    $self->{connection}->transmit( kind => LOADED, argument => 1 );
    return Hearth::Server->new( $self->{connection}, $function )->run;
}

sub _refuse ( $self, $text ) {
    return $self->{connection}->transmit( kind => FAILED, payload => $text );
}

# Perl cannot unload a module, so a fresh interpreter takes this one's place.
sub _restart ( $self, $code, $entrypoint ) {
    fcntl $_, F_SETFD, 0 for @{ $self->{descriptors} };
    exec {$^X} $^X, "-I$OWN_LIBRARY", $MAIN, $self->{libraries}, '--resume', $code, $entrypoint
      or die "cannot run $^X: $!\n";
}

# Where cpanm and Carton put a function's modules.
sub _installed_folders ($code) {
    return _local_library( Hearth::Entrypoint::root_of($code) . '/local' );
}

sub _local_library ($root) {
    return grep { -d } "$root/lib/perl5/$Config{archname}", "$root/lib/perl5";
}

sub _replaces_loaded_code (@folders) {
    for my $folder (@folders) {
        return 1 if grep { -f "$folder/$_" } keys %INC;
    }
    return 0;
}

sub _bytes ($text) {
    utf8::encode($text);
    return $text;
}

1;
