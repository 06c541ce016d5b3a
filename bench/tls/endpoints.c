// A TLS 1.3 client and server on AWS-LC, and their certificates. Everything that is timed happens here.
// A function that fails returns 0 or NULL, and last_failure() says why.

#include <arpa/inet.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#define HOST "server.example"
#define REQUEST "GET /%zu HTTP/1.0\r\nHost: " HOST "\r\n\r\n"
#define RECORD_BYTES SSL3_RT_MAX_PLAIN_LENGTH

static _Thread_local char failure[256];

const char *last_failure(void) { return failure; }

static int fail(const char *step) {
    const char *system = errno ? strerror(errno) : "the connection ended";
    uint32_t error = ERR_get_error();
    snprintf(failure, sizeof failure, "%s: %s", step, error ? ERR_reason_error_string(error) : system);
    ERR_clear_error();
    return 0;
}

static double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

// ---- Certificates

static EVP_PKEY *new_key(const char *algorithm) {
    int nid = OBJ_txt2nid(algorithm);
    int type = nid == NID_rsaEncryption || nid == NID_ED25519 ? nid : EVP_PKEY_PQDSA;
    EVP_PKEY *key = NULL;
    EVP_PKEY_CTX *maker = EVP_PKEY_CTX_new_id(type, NULL);
    if (maker && EVP_PKEY_keygen_init(maker) &&
        (type != EVP_PKEY_RSA || EVP_PKEY_CTX_set_rsa_keygen_bits(maker, 2048)) &&
        (type != EVP_PKEY_PQDSA || EVP_PKEY_CTX_pqdsa_set_params(maker, nid)))
        EVP_PKEY_keygen(maker, &key);
    EVP_PKEY_CTX_free(maker);
    return key;
}

static int extend(X509 *certificate, X509 *issuer, int nid, const char *value) {
    X509V3_CTX context;
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, &context, nid, value);
    int ok = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return ok;
}

// Depth 0 is the server's own certificate. The root is its own issuer.
static int certify(X509 *subject, EVP_PKEY *key, X509 *issuer, EVP_PKEY *issuer_key, int depth,
                   const char *padding) {
    char name[48] = HOST;
    if (depth) snprintf(name, sizeof name, "forge25519 test authority %d", depth);
    return X509_set_version(subject, X509_VERSION_3) &&
           ASN1_INTEGER_set(X509_get_serialNumber(subject), depth + 1) &&
           X509_NAME_add_entry_by_txt(X509_get_subject_name(subject), "CN", MBSTRING_ASC, (uint8_t *)name, -1,
                                      -1, 0) &&
           X509_set_issuer_name(subject, X509_get_subject_name(issuer)) &&
           X509_gmtime_adj(X509_getm_notBefore(subject), -86400) &&
           X509_gmtime_adj(X509_getm_notAfter(subject), 90 * 86400) && X509_set_pubkey(subject, key) &&
           extend(subject, issuer, NID_basic_constraints, depth ? "critical,CA:TRUE" : "critical,CA:FALSE") &&
           extend(subject, issuer, NID_key_usage, depth ? "critical,keyCertSign" : "critical,digitalSignature") &&
           extend(subject, issuer, NID_ext_key_usage, "serverAuth") &&
           extend(subject, issuer, NID_subject_key_identifier, "hash") &&
           extend(subject, issuer, NID_authority_key_identifier, "keyid") &&
           (depth || extend(subject, issuer, NID_subject_alt_name, "DNS:" HOST)) &&
           (depth || !*padding || extend(subject, issuer, NID_netscape_comment, padding)) &&
           X509_sign(subject, issuer_key, EVP_PKEY_id(issuer_key) == EVP_PKEY_RSA ? EVP_sha256() : NULL);
}

// Writes as PEM a new root, `length` certificates from it down to the server's, and the server's key.
int make_chain(const char *algorithm, int length, const char *padding, char *pem, int capacity) {
    BIO *text = BIO_new(BIO_s_mem());
    X509 *issuer = NULL;
    EVP_PKEY *issuer_key = NULL;
    int ok = 1;
    for (int depth = length; ok && depth >= 0; depth--) {
        X509 *subject = X509_new();
        EVP_PKEY *key = new_key(algorithm);
        ok = key && certify(subject, key, issuer ? issuer : subject, issuer ? issuer_key : key, depth, padding) &&
             PEM_write_bio_X509(text, subject);
        X509_free(issuer);
        EVP_PKEY_free(issuer_key);
        issuer = subject, issuer_key = key;
    }
    ok = ok && PEM_write_bio_PrivateKey(text, issuer_key, NULL, NULL, 0, NULL, NULL) &&
         BIO_pending(text) < (size_t)capacity && BIO_read(text, pem, capacity) > 0;
    X509_free(issuer);
    EVP_PKEY_free(issuer_key);
    BIO_free(text);
    return ok || fail("making certificates");
}

// ---- Contexts: one group, and no resumption

static int serve_chain(SSL_CTX *context, BIO *text) {
    X509 *certificate = PEM_read_bio_X509(text, NULL, NULL, NULL);
    int ok = certificate && SSL_CTX_use_certificate(context, certificate);
    X509_free(certificate);
    while (ok && (certificate = PEM_read_bio_X509(text, NULL, NULL, NULL)))
        ok = SSL_CTX_add0_chain_cert(context, certificate);
    if (!ok) return 0;
    ERR_clear_error();
    BIO_reset(text);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(text, NULL, NULL, NULL);
    ok = key && SSL_CTX_use_PrivateKey(context, key);
    EVP_PKEY_free(key);
    return ok;
}

static int trust_root(SSL_CTX *context, BIO *text) {
    // AWS-LC's own list lacks Ed25519.
    static const uint16_t signatures[] = {SSL_SIGN_ED25519, SSL_SIGN_RSA_PSS_RSAE_SHA256, SSL_SIGN_RSA_PKCS1_SHA256,
                                          SSL_SIGN_MLDSA44, SSL_SIGN_MLDSA65, SSL_SIGN_MLDSA87};
    X509 *root = PEM_read_bio_X509(text, NULL, NULL, NULL);
    int ok = root && X509_STORE_add_cert(SSL_CTX_get_cert_store(context), root) &&
             SSL_CTX_set_verify_algorithm_prefs(context, signatures, sizeof signatures / sizeof *signatures) &&
             X509_VERIFY_PARAM_set1_host(SSL_CTX_get0_param(context), HOST, strlen(HOST));
    X509_free(root);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    return ok;
}

// A server's PEM is its certificate, the intermediates and its key. A client's is the root.
SSL_CTX *new_context(int is_server, const char *group, const char *pem) {
    SSL_CTX *context = SSL_CTX_new(is_server ? TLS_server_method() : TLS_client_method());
    BIO *text = BIO_new_mem_buf(pem, -1);
    int ok = SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) && SSL_CTX_set1_groups_list(context, group) &&
             SSL_CTX_set_num_tickets(context, 0) && (is_server ? serve_chain : trust_root)(context, text);
    BIO_free(text);
    if (ok) return context;
    fail("setting up TLS");
    SSL_CTX_free(context);
    return NULL;
}

void free_context(SSL_CTX *context) { SSL_CTX_free(context); }

// ---- One connection over sockets

// A thread seeds its generator on first use, which a long-running endpoint would have done already.
static void seed_generator(void) {
    uint8_t byte;
    RAND_bytes(&byte, 1);
}

struct server {
    pthread_t thread;
    SSL_CTX *context;
    int listener;
    atomic_int connection, stopping;
};

// The client is the judge: whatever goes wrong here reaches it as an alert or a short reply.
static void *serve(void *argument) {
    static const uint8_t record[RECORD_BYTES];
    struct server *server = argument;
    seed_generator();
    server->connection = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);
    if (server->connection < 0 || server->stopping) return NULL;
    SSL *tls = SSL_new(server->context);
    char request[128] = "";
    size_t left;
    if (SSL_set_fd(tls, server->connection) && SSL_accept(tls) == 1 &&
        SSL_read(tls, request, sizeof request - 1) > 0 && sscanf(request, REQUEST, &left) == 1) {
        for (int sent; left && (sent = SSL_write(tls, record, left < sizeof record ? left : sizeof record)) > 0;)
            left -= sent;
        SSL_shutdown(tls);
    }
    shutdown(server->connection, SHUT_WR);
    SSL_free(tls);
    return NULL;
}

// Answers one connection, on a thread with the caller's priority.
struct server *start_server(SSL_CTX *context, int listener) {
    struct server *server = malloc(sizeof *server);
    if (server) *server = (struct server){.context = context, .listener = listener, .connection = -1};
    if (server && !(errno = pthread_create(&server->thread, NULL, serve, server))) return server;
    fail("starting the server");
    free(server);
    return NULL;
}

// If no client came, this ends the listener too.
void stop_server(struct server *server) {
    server->stopping = 1;
    shutdown(server->connection < 0 ? server->listener : server->connection, SHUT_RDWR);
    pthread_join(server->thread, NULL);
    if (server->connection >= 0) close(server->connection);
    free(server);
}

struct outcome {
    double handshake, last_byte;  // seconds from just before the SYN
    const char *group, *signature;
    size_t chain_bytes, reply_bytes;
};

static int converse(SSL *tls, int socket, const struct sockaddr_in *server, size_t size, struct outcome *out) {
    char buffer[RECORD_BYTES];
    int got, request_bytes = snprintf(buffer, sizeof buffer, REQUEST, size);
    double start = seconds(CLOCK_MONOTONIC);
    if (connect(socket, (const struct sockaddr *)server, sizeof *server)) return fail("connecting");
    if (SSL_connect(tls) != 1) return fail("the handshake");
    out->handshake = out->last_byte = seconds(CLOCK_MONOTONIC) - start;
    if (SSL_write(tls, buffer, request_bytes) != request_bytes) return fail("the request");
    while ((got = SSL_read(tls, buffer, sizeof buffer)) > 0) {
        out->last_byte = seconds(CLOCK_MONOTONIC) - start;
        out->reply_bytes += got;
    }
    if (SSL_get_error(tls, got) != SSL_ERROR_ZERO_RETURN) return fail("the reply");

    out->group = SSL_get_group_name(SSL_get_group_id(tls));
    out->signature = SSL_get_signature_algorithm_name(SSL_get_peer_signature_algorithm(tls), 0);
    const STACK_OF(CRYPTO_BUFFER) *chain = SSL_get0_peer_certificates(tls);
    for (size_t i = 0; i < sk_CRYPTO_BUFFER_num(chain); i++)
        out->chain_bytes += CRYPTO_BUFFER_len(sk_CRYPTO_BUFFER_value(chain, i));
    return 1;
}

// Connects a new socket, asks for `size` bytes, and reads until the server says that it has finished.
int fetch(SSL_CTX *context, int socket, const char *address, int port, size_t size, struct outcome *out) {
    struct sockaddr_in server = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {inet_addr(address)}};
    seed_generator();
    errno = 0;
    SSL *tls = SSL_new(context);
    int ok = SSL_set_fd(tls, socket) && SSL_set_tlsext_host_name(tls, HOST) &&
             converse(tls, socket, &server, size, out);
    SSL_free(tls);
    return ok;
}

// ---- Handshakes through memory

static void charge(double *account, double *since) {
    double now = seconds(CLOCK_THREAD_CPUTIME_ID);
    *account += now - *since;
    *since = now;
}

// Adds each side's CPU seconds, from SSL_new to SSL_free, to `spent`. Both arrays hold the client first.
int time_handshakes(SSL_CTX *contexts[2], int count, double spent[2]) {
    int ok = 1;
    while (ok && count--) {
        BIO *wires[2];
        SSL *tls[2] = {NULL, NULL};
        if (!BIO_new_bio_pair(&wires[0], 0, &wires[1], 0)) return fail("the handshake");
        double since = seconds(CLOCK_THREAD_CPUTIME_ID);
        // Each side has two turns: the first ends waiting for the peer, and the second must finish.
        for (int turn = 0; ok && turn < 4; turn++) {
            int side = turn % 2;
            if (turn < 2) {
                tls[side] = SSL_new(contexts[side]);
                SSL_set_bio(tls[side], wires[side], wires[side]);
            }
            int result = side ? SSL_accept(tls[side]) : SSL_connect(tls[side]);
            ok = turn < 2 || result == 1;
            charge(&spent[side], &since);
        }
        for (int side = 0; side < 2; side++) {
            SSL_free(tls[side]);
            charge(&spent[side], &since);
        }
    }
    return ok || fail("the handshake");
}
