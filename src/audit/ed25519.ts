/** @throws if the platform's WebCrypto has no Ed25519, so that this is never mistaken for a forgery. */
export async function isSignedBy(publicKey: Uint8Array, signature: Uint8Array, message: Uint8Array): Promise<boolean> {
  if (signature.length !== 64) return false;
  try {
    const key = await crypto.subtle.importKey("raw", publicKey.slice(), "Ed25519", false, ["verify"]);
    return await crypto.subtle.verify("Ed25519", key, signature.slice(), message.slice());
  } catch (error) {
    // Some platforms refuse bytes that are no point of the curve, where others answer false.
    if (error instanceof Error && error.name === "DataError") return false;
    throw error;
  }
}
