package Hearth::Route;

# The Dancer2 route that gives any request to the function.

use v5.26;
use warnings;
use experimental qw(signatures);

use parent qw(Dancer2::Core::Route);

use List::Util   qw(pairmap);
use Scalar::Util qw(blessed);

use Hearth::Failure;

# An application with one of these makes its own error pages.
my @ERROR_HOOKS = qw(core.app.route_exception core.error.init core.error.before core.error.after);

sub add_to ( $class, $app, $function ) {
    my $code  = sub ( $app, @ ) { _checked( $app, scalar $function->( $app->request ) ) };
    my $route = $class->new( method => 'get', regexp => qr/\A/, code => $code );
    push @{ $app->routes->{$_} }, $route for qw(delete get head options patch post put);
    return;
}

# Returns the parameters of the trigger's path.
sub match ( $self, $request ) {
    return { pairmap { $a =~ /\AHTTP_X_FISSION_PARAMS_(.+)/ ? ( lc $1 => $b ) : () } %{ $request->env } };
}

# Gives an exception and its stack to the environment's `hearth.failure`.
sub execute ( $self, $app, @arguments ) {
    return $self->SUPER::execute( $app, @arguments ) if grep { @{ $app->hooks->{$_} } } @ERROR_HOOKS;

    my $stack = [];
    local $SIG{__DIE__} = $SIG{__DIE__} || sub { $stack = Hearth::Failure::stack() };
    my $response = eval { $self->SUPER::execute( $app, @arguments ) };
    return $response if defined $response;

    $app->request->env->{'hearth.failure'}->( $@, $stack );
    $app->response->halt;
    return $app->response;
}

# Dancer2 sends such a result as `HASH(0x...)`.
sub _checked ( $app, $result ) {
    state $has_warned;
    return $result if !ref $result || blessed $result || $app->response->serializer || $has_warned++;
    warn "hearth: the function returned a reference, so the reply is its address; use `send_as JSON => ...`\n";
    return $result;
}

1;
