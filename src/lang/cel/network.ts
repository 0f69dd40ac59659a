/** IP addresses and CIDR ranges, as in Kubernetes' CEL library. */
import { invalid } from "./meter.ts";

const OCTET = "(?:25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)";
const IPV4 = new RegExp(`^${OCTET}(?:\\.${OCTET}){3}$`);
const IPV6_CHARACTERS = /^[\da-f:.]{2,45}$/i;
const CIDR = /^([^/]{2,45})\/(0|[1-9]\d{0,2})$/;
const WIDTH = { 4: 32, 6: 128 } as const;

type Family = keyof typeof WIDTH;

export class Ip {
  readonly family: Family;
  readonly bits: bigint;

  constructor(family: Family, bits: bigint) {
    this.family = family;
    this.bits = bits;
  }

  /** Reads no form on which programs disagree: leading zeros, a zone, or an IPv4 address mapped into IPv6. */
  static read(text: string): Ip | undefined {
    if (IPV4.test(text)) return new Ip(4, pack(text.split(".").map(Number), 8n));
    if (!IPV6_CHARACTERS.test(text) || !URL.canParse(`http://[${text}]`)) return undefined;
    const [head = [], tail = []] = shortestIpv6(text)
      .split("::")
      .map((half) => half.split(":").map((group) => Number(`0x0${group}`)));
    const bits = (pack(head, 16n) << BigInt(16 * (8 - head.length))) | pack(tail, 16n);
    return bits >> 32n === 0xffffn ? undefined : new Ip(6, bits);
  }

  static parse(text: string): Ip {
    return Ip.read(text) ?? invalid("needs an IP address such as 192.0.2.1 or 2001:db8::1");
  }

  toString(): string {
    if (this.family === 4) return [24n, 16n, 8n, 0n].map((shift) => (this.bits >> shift) & 255n).join(".");
    const digits = this.bits.toString(16).padStart(32, "0");
    return shortestIpv6(digits.replace(/.{4}(?!$)/g, "$&:"));
  }
}

/** A range of addresses. Its own address is kept as written, with any bits past the prefix. */
export class Cidr {
  readonly ip: Ip;
  readonly prefixLength: number;

  constructor(ip: Ip, prefixLength: number) {
    this.ip = ip;
    this.prefixLength = prefixLength;
  }

  static read(text: string): Cidr | undefined {
    const [, address = "", length] = CIDR.exec(text) ?? [];
    const ip = Ip.read(address);
    return ip && Number(length) <= WIDTH[ip.family] ? new Cidr(ip, Number(length)) : undefined;
  }

  static parse(text: string): Cidr {
    return Cidr.read(text) ?? invalid("needs a CIDR range such as 10.0.0.0/8 or 2001:db8::/32");
  }

  masked(): Cidr {
    return new Cidr(new Ip(this.ip.family, this.#prefixOf(this.ip)), this.prefixLength);
  }

  containsIp(ip: Ip): boolean {
    return ip.family === this.ip.family && this.#prefixOf(ip) === this.#prefixOf(this.ip);
  }

  containsCidr({ ip, prefixLength }: Cidr): boolean {
    return prefixLength >= this.prefixLength && this.containsIp(ip);
  }

  toString(): string {
    return `${this.ip}/${this.prefixLength}`;
  }

  #prefixOf({ family, bits }: Ip): bigint {
    const hostBits = BigInt(WIDTH[family] - this.prefixLength);
    return (bits >> hostBits) << hostBits;
  }
}

const isUnspecified = within("0.0.0.0/32", "::/128");
const isLoopback = within("127.0.0.0/8", "::1/128");
const isLinkLocalUnicast = within("169.254.0.0/16", "fe80::/10");
const reachesMany = within("224.0.0.0/4", "255.255.255.255/32", "ff00::/8");

/** The tests of an address. As in Go, a private address is a global unicast one. */
export const ADDRESS_CLASSES: Readonly<Record<string, (ip: Ip) => boolean>> = {
  isUnspecified,
  isLoopback,
  isLinkLocalUnicast,
  // In IPv6 it is a scope, after four bits of flags that may be anything.
  isLinkLocalMulticast: ({ family, bits }) =>
    family === 4 ? bits >> 8n === 0xe0_00_00n : ((bits >> 112n) & 0xff0fn) === 0xff02n,
  isGlobalUnicast: (ip) => ![isUnspecified, isLoopback, isLinkLocalUnicast, reachesMany].some((test) => test(ip)),
};

function within(...texts: string[]): (ip: Ip) => boolean {
  const ranges = texts.map(Cidr.parse);
  return (ip) => ranges.some((range) => range.containsIp(ip));
}

/** The form of RFC 5952, which is how a URL writes its host. */
function shortestIpv6(text: string): string {
  return new URL(`http://[${text}]`).hostname.slice(1, -1);
}

function pack(parts: readonly number[], width: bigint): bigint {
  return parts.reduce((bits, part) => (bits << width) | BigInt(part), 0n);
}
