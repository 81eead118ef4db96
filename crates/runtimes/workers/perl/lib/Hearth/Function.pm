package Hearth::Function;

# Loads a function, and calls it through Dancer2.

use v5.26;
use warnings;
use experimental qw(signatures);

use FindBin      ();
use List::Util   qw(first);
use Scalar::Util qw(reftype);
use Sub::Util    qw(subname);

use Hearth::Entrypoint;
use Hearth::Environment;
use Hearth::Failure;
use Hearth::Reply;
use Hearth::Route;
use Hearth::Scope;

sub load ( $class, $code, $entrypoint ) {
    my $file = Hearth::Entrypoint::find( $code, $entrypoint );
    if ( -d $code ) {
        my $root = Hearth::Entrypoint::root_of($code);
        unshift @INC, "$root/lib";
        push @INC, $root;
        App::Fission::Perl::set( views => "$root/views", public_dir => "$root/public" );
    }
    _point_findbin_at($file);
    return $class->new( $code, _evaluate( $file, -d $code ? $file : 'the file' ) );
}

sub new ( $class, $code, $function ) {
    my $app = _application_of($function);

    # Files in public/ are for send_file, and no path gets past the function.
    $app->config->{static_handler} //= 0;
    Hearth::Route->add_to( $app, $function );
    return bless { code => $code, psgi => $app->to_app }, $class;
}

sub answer ( $self, $exchange ) {
    my $fail = sub ( $error, $stack = [] ) {
        $exchange->fail( Hearth::Failure::describe( $error, $self->{code}, $stack ) );
    };
    eval { $self->_dispatch( $exchange, $fail ); 1 } or $fail->($@);
    return;
}

sub _dispatch ( $self, $exchange, $fail ) {
    my $env = Hearth::Environment::of($exchange) or return $exchange->abandon;
    $env->{'hearth.failure'} = $fail;
    my $reply    = Hearth::Reply->new( $exchange, $env );
    my $response = $self->{psgi}->($env);
    return $exchange->is_ended ? () : $reply->deliver($response);
}

sub _point_findbin_at ($file) {
    local $0 = $file;
    return FindBin::again();
}

sub _evaluate ( $file, $name ) {
    die "$name cannot be read\n" if !-r $file;

    # It would wait for ever, on a port that no request reaches.
    no warnings qw(once redefine);    ## no critic (ProhibitNoWarnings)
    local *Dancer2::Core::Runner::start_server = sub (@) {
        die "$name starts a server; in place of its routes and `dance`, end it with `return sub { ... };`\n";
    };
    my $function = Hearth::Scope::evaluate($file);
    die $@           if ref $@ || length $@;                     ## no critic (RequireCarping): the function's own error
    return $function if ( reftype($function) // q{} ) eq 'CODE';
    die "$name must evaluate to a sub; end it with `return sub { ... };`\n";
}

# A file that starts a package of its own and uses Dancer2 there has an application of its own.
sub _application_of ($function) {
    my $package = subname($function) =~ s/::[^:]+\z//r;
    return ( first { $_->name eq $package } @{ Dancer2->runner->apps } ) // App::Fission::Perl::app();
}

1;
