use Dancer2;
use Encode     qw(decode_utf8);
use List::Util qw(sum);
use Path::Tiny ();

use Greeting;
use Sibling;

my %actions = (
    echo => sub {
        content_type 'application/octet-stream';
        return request->body;
    },
    greet => sub { 'Grüße, ' . decode_utf8( request->body ) . ' ✓' },
    json  => sub {
        my $data = decode_json( request->body );
        send_as JSON => { name => $data->{name}, sum => sum( @{ $data->{numbers} } ) };
    },
    method => sub { request->method },
    header => sub {
        response_header 'X-Reply' => request_header 'X-Note';
        return request_header 'X-Note';
    },
    query  => sub { query_parameters->get('q') },
    path   => sub { route_parameters->get('id') },
    status => sub {
        status 'i_m_a_teapot';
        return 'teapot';
    },
    throw => sub { die "thrown on purpose\n" },
    hang  => sub { sleep 3600 },
    log   => sub {
        print 'out ', request->body, "\n";
        warn 'err ', request->body, "\n";
        return 'logged';
    },
    file       => sub { Path::Tiny::path( request->body )->slurp_utf8 },
    variable   => sub { decode_utf8( $ENV{ request->body } ) },
    sibling    => \&Sibling::text,
    dependency => \&Greeting::text,
);

return sub {
    my ($request) = @_;
    return $actions{ $request->header('Event-Type') }->();
};
