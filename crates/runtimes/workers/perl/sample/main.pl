package Hearth::Sample;

use Dancer2;

return sub {
    my ($request) = @_;
    my %seen = (
        parameters => $request->parameters->mixed,
        cookies    => [ keys %{ $request->cookies } ],
        host       => scalar $request->header('Host'),
        base       => $request->uri_base,
        body       => scalar $request->body,
    );
    status 'created';
    response_header 'X-Sample' => 1;
    send_as JSON => \%seen if $request->is_post;
    content_type 'text/plain';
    return encode_json( \%seen );
};
