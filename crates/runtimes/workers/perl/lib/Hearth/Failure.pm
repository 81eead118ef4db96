package Hearth::Failure;

# Turns an exception into the text of a FAILED frame.

use v5.26;
use warnings;
use experimental qw(signatures);

use constant { MAX_SUMMARY => 1000, MAX_DETAIL => 64 * 1024, MAX_FRAMES => 100 };

# The files and lines of the calls that led here, innermost first.
sub stack () {
    my @frames;
    while ( @frames < MAX_FRAMES && ( my ( undef, $file, $line ) = caller 1 + @frames ) ) {
        push @frames, [ $file, $line ];
    }
    return \@frames;
}

# One line with the error and its place in `$code`, then the rest of the message and the user's frames.
sub describe ( $error, $code, $stack = [] ) {
    my $folder  = -d $code ? "$code/" : $code =~ s{[^/]+\z}{}r;
    my $message = eval { "$error" } // ref $error;
    utf8::encode($message) if utf8::is_utf8($message);

    my ( $summary, $rest ) = split /\n/, _with_advice( $message =~ s/\A\s+|\s+\z//agr ), 2;
    my @own = map { "$_->[0] line $_->[1]" } grep { index( $_->[0], $folder ) == 0 } @{$stack};
    $summary = substr $summary // 'Died', 0, MAX_SUMMARY;
    $summary .= " ($own[0])" if @own && $summary !~ / at \Q$folder\E/;

    my $detail = substr join( q{}, map { "\n$_" } $rest // (), map { "  at $_" } @own ), 0, MAX_DETAIL;
    return ( $summary . $detail ) =~ s/\Q$folder\E//gr;
}

# The list of folders would hide the place of a missing module's `use`.
sub _with_advice ($message) {
    $message =~ s/[ ][(]\@INC[ ](?:contains|entries[ ]checked):[ ]([^\n]*?)[)](?=[ ]at[ ])//x or return $message;
    return "$message\nList the module in a cpanfile, or put it in lib/ beside the function. \@INC has: $1";
}

1;
